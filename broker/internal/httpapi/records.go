package httpapi

func (s *server) addRecordRoutes() {}
