package httpapi

func (s *server) addTopicRoutes() {}
