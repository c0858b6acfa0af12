package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/ikada-io/ikada/internal/homedir"
	clustersecret "github.com/ikada-io/ikada/internal/secret"
)

// A file that is given by mistake may be a secret, so no message quotes a line unless it is
// recognisably a setting.

const maxFileBytes = 1 << 20

// readText returns a file's text without a byte order mark, and with LF for CRLF.
func readText(path string) (string, error) {
	expanded, err := homedir.Expand(path)
	if err != nil {
		return "", clustersecret.HidePath(path, err)
	}
	file, err := os.Open(expanded)
	if err != nil {
		return "", clustersecret.HidePath(expanded, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxFileBytes:
		return "", fmt.Errorf("the file is larger than %d bytes", maxFileBytes)
	case bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("the file is not UTF-8 text; if it is UTF-16, save it as UTF-8")
	}
	// The properties parser would end a line that is continued with a backslash between its CR and LF.
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n", "\n"), nil
}

func parseProperties(text string) (*properties.Properties, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	return loader.LoadBytes([]byte(text))
}

var firstWord = regexp.MustCompile(`[^\s=:]+`)

func fileLayer(path string) (layer, error) {
	text, err := readText(path)
	if err != nil {
		return layer{}, err
	}
	// The whole text is parsed first, so that a syntax error has the number of its line.
	if _, err := parseProperties(text); err != nil {
		return layer{}, err
	}
	l := staticLayer("in " + path)
	l.continued = map[string]bool{}
	for _, line := range logicalLines(text) {
		if err := l.addLine(fmt.Sprintf("%s:%d", path, line.number), line); err != nil {
			return layer{}, err
		}
	}
	if slices.ContainsFunc(l.keys(), pemLine.MatchString) && slices.ContainsFunc(l.keys(), l.looksLikeSetting) {
		return layer{}, errors.New(`a line looks like PEM text, not a setting; end each line of a value but the last with \n\, or name a file`)
	}
	return l, nil
}

// addLine lets the last line with a key count, as Kafka does.
func (l *layer) addLine(place string, line logicalLine) error {
	if err := errors.Join(line.checkJoinsNoSetting(), line.checkNoSpaceAfterBackslash()); err != nil {
		return err
	}
	parsed, err := parseProperties(strings.Join(line.parts, ""))
	if err != nil {
		return err
	}
	for _, written := range parsed.Keys() {
		value, _ := parsed.Get(written)
		if strings.ContainsRune(value, utf8.RuneError) {
			return fmt.Errorf("the value at %s is not UTF-8; save the file as UTF-8", place)
		}
		key := normalKey(written)
		if earlier, repeated := l.places[key]; repeated {
			l.repeated = append(l.repeated, Ignored{Name: key, Source: earlier})
		}
		l.setAt(place, key, value)
		l.continued[key] = len(line.parts) > 1
	}
	return nil
}

// ignoreRepeatedLines reports each line of the file whose key a later line gives again.
func (s *Settings) ignoreRepeatedLines() {
	l := s.layers[fromFile]
	for _, line := range l.repeated {
		if row, _ := findRow(line.Name); row != nil || dottedKey.MatchString(line.Name) && l.values[line.Name] != "" {
			s.ignore(line.Name, line.Source, "overridden by "+l.sourceOf(line.Name))
		}
	}
}

var (
	pemLine   = regexp.MustCompile(`^[[:alnum:]+/]{60,76}$`)
	dottedKey = regexp.MustCompile(`^[a-z]{1,30}(\.[a-z0-9_-]{1,40})+$`)
)

// looksLikeSetting says whether a key may be quoted in a message. Anything else may be a line of a secret.
func (l layer) looksLikeSetting(key string) bool {
	row, _ := findRow(key)
	return row != nil || isMisspelledKey(key) || dottedKey.MatchString(key) && l.values[key] != ""
}

// checkIsBrokerFile refuses a file that has lines but no broker setting, and a client's file. A
// broker would otherwise start with its defaults, open to everyone and in another directory.
func (l layer) checkIsBrokerFile() error {
	known, placesBroker := false, false
	for key, value := range l.values {
		row, _ := findRow(key)
		placesBroker = placesBroker || row != nil && (row.section == sectionNode || row.section == sectionKafkaNode)
		known = known || row != nil || value != "" && (isKafkaBrokerKey(key) || isMisspelledKey(key) || byTopicName[key] != nil)
	}
	if _, client := l.values[bootstrapServersKey]; client && !placesBroker {
		return fmt.Errorf("it is not a server.properties but a client's file, since it has %s", bootstrapServersKey)
	}
	if !known && len(l.values) > 0 {
		return errors.New("it is not a server.properties, since none of its lines is a broker setting such as log.dirs=DIR " +
			"(a file from 'ikada cluster secret' goes after --secret-file)")
	}
	return nil
}
