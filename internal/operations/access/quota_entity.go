package access

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// EntityNames are those of a user, a client ID, both, or an address, as a person gives them.
type EntityNames struct {
	User            string `json:"user,omitempty" query:"user" doc:"A user's name, with or without User:. A client that has not logged in is ANONYMOUS."`
	DefaultUser     bool   `json:"default_user,omitempty" query:"default_user" doc:"Each user that has no quota by name."`
	ClientID        string `json:"client_id,omitempty" query:"client_id"`
	DefaultClientID bool   `json:"default_client_id,omitempty" query:"default_client_id" doc:"Each client ID that has no quota by name."`
	IP              string `json:"ip,omitempty" query:"ip"`
	DefaultIP       bool   `json:"default_ip,omitempty" query:"default_ip" doc:"Each address that has no quota of its own."`
}

// Entity is whom a quota is for, as Kafka's protocol has it. A part without a name is a default.
type Entity []kmsg.AlterClientQuotasRequestEntryEntity

// Entity returns nil if nobody is named.
func (n EntityNames) Entity(spell Spelling) (e Entity, _ error) {
	if strings.HasPrefix(n.User, "Group:") {
		return nil, operations.Invalid("quotas are for users, and not for groups; if %.300q is a user's name, write User: before it", n.User)
	}
	for _, part := range []struct {
		entityType, field, name string
		named, isDefault        bool
	}{
		{admin.UserEntity, "user", strings.TrimPrefix(n.User, "User:"), n.User != "", n.DefaultUser},
		{admin.ClientEntity, "client_id", n.ClientID, n.ClientID != "", n.DefaultClientID},
		{admin.AddressEntity, "ip", n.IP, n.IP != "", n.DefaultIP},
	} {
		switch {
		case part.named && part.isDefault:
			return nil, operations.Invalid("give %s or %s, not both", spell(part.field), spell("default_"+part.field))
		case part.name == "*" || part.name == "<default>":
			return nil, operations.Invalid("%s stands for no others here; write %s", part.name, spell("default_"+part.field))
		case part.named:
			e = append(e, kmsg.AlterClientQuotasRequestEntryEntity{Type: part.entityType, Name: &part.name})
		case part.isDefault:
			e = append(e, kmsg.AlterClientQuotasRequestEntryEntity{Type: part.entityType})
		}
	}
	if len(e) > 1 && e.isAddress() {
		return nil, operations.Invalid("a quota is for an address, or for a user or client ID, but not for both")
	}
	return e, nil
}

// RequireEntity is Entity for a change, which must name somebody.
func (n EntityNames) RequireEntity(spell Spelling) (Entity, error) {
	if n == (EntityNames{}) {
		return nil, operations.Invalid("say whose quota it is, with %s, %s or %s, or with %s, %s or %s",
			spell("user"), spell("client_id"), spell("ip"), spell("default_user"), spell("default_client_id"), spell("default_ip"))
	}
	return n.Entity(spell)
}

func (e Entity) isAddress() bool { return e[len(e)-1].Type == admin.AddressEntity }
