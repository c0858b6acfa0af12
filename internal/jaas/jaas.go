// Package jaas reads the value of a sasl.jaas.config setting, which names one of Java's login modules and gives
// it options:
//
//	org.example.Module required name="value" other=value;
package jaas

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// PlainLoginModule is the class of the login module for the PLAIN mechanism.
const PlainLoginModule = "org.apache.kafka.common.security.plain.PlainLoginModule"

// Module is a login module with its options. Of two options with one name, the later counts.
type Module struct {
	Class   string
	Options map[string]string
}

var (
	// In Java's tokenizer, a single slash begins a comment too.
	blank     = regexp.MustCompile(`^(?:[\x00- ]+|/\*(?s:.*?)\*/|/[^\r\n]*)*`)
	space     = regexp.MustCompile(`^[\x00- ]*`)
	quoted    = regexp.MustCompile(`^(?:"(?:\\(?s:.)|[^\\"\r\n])*"|'(?:\\(?s:.)|[^\\'\r\n])*')`)
	bareName  = regexp.MustCompile(`^[^\x00- ;="']+`)
	bareValue = regexp.MustCompile(`^[^\x00- ;"'][^\x00- ;]*`)
	escape    = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|(?s:.))`)
)

var controlFlags = []string{"required", "requisite", "sufficient", "optional"}

// ErrUnfinished is the error for text that lacks only its final semicolon. Parse returns the Module with it.
var ErrUnfinished = errors.New("it does not end with a semicolon; if it goes on in the next line, end this one with a backslash")

// Parse reads one login module. Its errors quote nothing, because any part of the text may be a password.
func Parse(text string) (Module, error) {
	s := scanner{text}
	class, _ := s.word(blank, bareName)
	if flag, _ := s.word(blank, bareName); !slices.Contains(controlFlags, strings.ToLower(flag)) {
		return Module{}, errors.New("it must begin with the class of a login module and the word required")
	}
	m := Module{Class: class, Options: map[string]string{}}
	for count := 1; !s.skip(";"); count++ {
		if s.rest == "" {
			return m, ErrUnfinished
		}
		name, ok := s.word(blank, bareName)
		if ok = ok && s.skip("="); ok {
			m.Options[name], ok = s.word(space, bareValue)
		}
		if !ok {
			return Module{}, fmt.Errorf(`its option number %d is not of the form name="value"`, count)
		}
	}
	if s.take(blank); s.rest != "" {
		return Module{}, errors.New("it goes on after its semicolon, but may have only one login module; put a value that has a semicolon in quotes")
	}
	return m, nil
}

type scanner struct{ rest string }

func (s *scanner) take(pattern *regexp.Regexp) string {
	taken := pattern.FindString(s.rest)
	s.rest = s.rest[len(taken):]
	return taken
}

func (s *scanner) skip(mark string) (found bool) {
	s.take(blank)
	s.rest, found = strings.CutPrefix(s.rest, mark)
	return found
}

// word skips what matches before, and reads text that is in quotes or matches bare.
func (s *scanner) word(before, bare *regexp.Regexp) (string, bool) {
	s.take(before)
	if text := s.take(quoted); text != "" {
		return escape.ReplaceAllStringFunc(text[1:len(text)-1], unescape), true
	}
	text := s.take(bare)
	return text, text != ""
}

func unescape(sequence string) string {
	if code, err := strconv.ParseUint(sequence[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", sequence[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return sequence[1:]
}
