package httpapi

func (s *server) addLinkRoutes() {}
