package config

import "strings"

// DisplacedDirs returns the directories that an operator could take to be in use although they
// are not, each with the reason: an image's default, what a KAFKA_* variable overrides, and a path
// with ~ read as it stands. If one of them holds a broker's data, starting empty would hide it.
func (s *Settings) DisplacedDirs() map[string]string {
	displaced := map[string]string{}
	winner, _ := s.given(logDirs.setting)
	overridden := s.cite(logDirs.setting) + " overrides another directory"
	if winner.depth == fromKafkaVariables {
		displaced[logDirs.fallback] = overridden
	}
	for o := range s.occurrences(logDirs.setting) {
		written, _, _ := listOf(anyText).parse(o.text)
		for _, dir := range written {
			if strings.HasPrefix(dir, "~") {
				displaced["./"+dir] = "~ in log.dirs means a home directory"
			}
		}
		if o.depth > winner.depth && (o.depth == fromImage || winner.depth == fromKafkaVariables) {
			delete(displaced, logDirs.fallback)
			for _, dir := range o.value.([]string) {
				displaced[dir] = overridden
			}
		}
	}
	return displaced
}
