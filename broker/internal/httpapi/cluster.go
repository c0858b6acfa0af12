package httpapi

func (s *server) addClusterRoutes() {}
