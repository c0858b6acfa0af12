package config

// WithDirsOf returns the settings with the directories of node, which are those that a start has found.
func (s *Settings) WithDirsOf(node Node) *Settings {
	next := *s
	next.node.LogDirs, next.node.MetadataDir = node.LogDirs, node.MetadataDir
	return &next
}
