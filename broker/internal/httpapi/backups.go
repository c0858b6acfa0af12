package httpapi

func (s *server) addBackupRoutes() {}
