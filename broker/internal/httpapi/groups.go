package httpapi

func (s *server) addGroupRoutes() {}
