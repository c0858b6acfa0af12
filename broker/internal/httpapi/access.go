package httpapi

const accessTag = "Users, ACLs and quotas"

func (s *server) addAccessRoutes() {
	s.addUserRoutes()
	s.addACLRoutes()
	s.addQuotaRoutes()
}
