package version

const (
	// LevelGroupPrincipals allows ACLs for the groups of a token, and passes those groups on to other brokers.
	LevelGroupPrincipals int32 = 3
	// LevelKeptPasswords lets a user's old password stay valid for a time.
	LevelKeptPasswords int32 = 3
)
