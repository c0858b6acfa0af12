package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ikada-io/ikada/internal/version"
)

// Load reads and checks the settings. Its error names every key with a wrong value.
func Load(from Sources) (*Settings, error) {
	s := new(Settings)
	if err := s.load(from); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Settings) load(from Sources) (err error) {
	if s.layers, err = from.layers(); err != nil {
		return err
	}
	s.static, s.superseded, s.level = s.layers, map[*setting]*setting{}, version.MaxLevel
	if from.File != "" && len(s.layers[fromFile].values) == 0 {
		s.warnf("%s has no settings", from.File)
	}
	if err := s.dropKeysWithSecrets(); err != nil {
		return err
	}
	s.ignoreRepeatedLines()
	s.skipUnrelatedVariables()
	if err := s.checkEmptyVariables(); err != nil {
		return err
	}
	if err := resolvePlaceholders(s.layers, from.Environment, isReadByBroker); err != nil {
		return err
	}
	if err := s.checkKeys(); err != nil {
		return err
	}
	s.followKafkaImages()
	s.dropContradictedImageDefaults()
	s.evaluate()
	return errors.Join(s.checkSynonyms(), s.checkAgreement(), s.resolveNode(), s.checkRemoteStore())
}

// isReadByBroker says whether a key's value matters, if only to decide that the start is refused.
func isReadByBroker(key string) bool {
	row, _ := findRow(key)
	return row != nil || key == zookeeperConnect || strings.HasSuffix(key, jaasKey)
}

func (s *Settings) notef(format string, args ...any) {
	s.notices = append(s.notices, Notice{Text: fmt.Sprintf(format, args...)})
}

func (s *Settings) warnf(format string, args ...any) {
	s.notices = append(s.notices, Notice{Warning: true, Text: fmt.Sprintf(format, args...)})
}
