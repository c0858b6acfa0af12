package httpapi

func (s *server) addAccessRoutes() {}
