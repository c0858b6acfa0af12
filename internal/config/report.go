package config

import (
	"slices"
	"strings"
)

// Report says what a broker would make of its sources. It holds no secret.
type Report struct {
	// Settings has every setting, by name. It is empty if the sources are refused.
	Settings []Effective
	Ignored  []Ignored
	Notices  []Notice
}

// Effective is the value with which a broker would run.
type Effective struct {
	Name string
	// Value is empty if Secret is set.
	Value  string
	Secret bool
	// Source is "flag", a variable's name, FILE:LINE, "default" or "derived".
	Source string
	// Notable is set for a setting that some source gives, and for the addresses and directories.
	Notable bool
}

// Ignored is a key, or one source's value for it, that has no effect.
type Ignored struct{ Name, Source, Reason string }

// Check is Load with a report. The report has what was found up to a refusal.
func Check(from Sources) (*Settings, Report, error) {
	s := new(Settings)
	err := s.load(from)
	report := Report{Ignored: s.ignored, Notices: s.notices}
	if err != nil {
		return nil, report, err
	}
	resolved := s.resolvedValues()
	for _, row := range table {
		if row.names != nil {
			report.add(s, row, resolved)
		}
	}
	report.addListenerKeys(s)
	slices.SortFunc(report.Settings, func(a, b Effective) int { return strings.Compare(a.Name, b.Name) })
	slices.SortStableFunc(report.Ignored, func(a, b Ignored) int { return strings.Compare(a.Name, b.Name) })
	return s, report, nil
}

func (s *Settings) ignore(name, source, reason string) {
	s.ignored = append(s.ignored, Ignored{name, source, reason})
}

// sourceOf names the variable or the line that gives a key. Only flags have neither.
func (l layer) sourceOf(key string) string {
	if place, found := l.places[key]; found {
		return place
	}
	return "flag"
}

func (r *Report) add(s *Settings, row *setting, resolved map[*setting]string) {
	e := Effective{Name: row.key(), Value: row.fallback, Source: "default"}
	for o := range s.occurrences(row) {
		source := s.layers[o.depth].sourceOf(o.name.key)
		switch winner, superseded := s.superseded[row]; {
		case superseded:
			r.Ignored = append(r.Ignored, Ignored{o.name.key, source, winner.key() + " is set"})
		case e.Notable:
			r.Ignored = append(r.Ignored, Ignored{o.name.key, source, "overridden by " + e.Source})
		default:
			e.Value, e.Source, e.Notable, e.Secret = o.normal, source, true, MayBeSecret(row.key(), o.normal)
		}
	}
	if value, found := resolved[row]; found {
		if !e.Notable && value != e.Value {
			e.Source = "derived"
		}
		e.Value, e.Notable = value, true
	}
	r.append(e)
}

// addListenerKeys adds the keys that are not in the table: those of one listener, and those of the config providers.
func (r *Report) addListenerKeys(s *Settings) {
	sources := map[string]string{}
	for _, l := range s.layers {
		for _, key := range l.keys() {
			if _, listener := findRow(key); listener == "" && !isProviderKey(key) {
				continue
			}
			if winner, overridden := sources[key]; overridden {
				r.Ignored = append(r.Ignored, Ignored{key, l.sourceOf(key), "overridden by " + winner})
				continue
			}
			sources[key] = l.sourceOf(key)
			r.append(Effective{Name: key, Value: l.values[key], Secret: MayBeSecret(key, l.values[key]), Source: sources[key], Notable: true})
		}
	}
}

func (r *Report) append(e Effective) {
	if e.Secret {
		e.Value = ""
	}
	r.Settings = append(r.Settings, e)
}

// resolvedValues spells the settings whose values follow from several keys, as the Node has them.
func (s *Settings) resolvedValues() map[*setting]string {
	var binds, advertised []string
	for _, l := range s.node.Listeners {
		binds = append(binds, l.Name+"://"+l.Bind)
		advertised = append(advertised, l.Name+"://"+address{l.AdvertisedHost, l.AdvertisedPort}.String())
	}
	values := map[*setting]string{
		listeners.setting: strings.Join(binds, ","), advertisedListeners.setting: strings.Join(advertised, ","),
		clusterListen.setting: s.node.ClusterListen, clusterAdvertise.setting: s.node.ClusterAdvertise,
		httpListen.setting: "off", logDirs.setting: logDirs.fallback,
	}
	if s.node.HTTPListen != "" {
		values[httpListen.setting] = s.node.HTTPListen
	}
	if s.isGiven(logDirs.setting) {
		values[logDirs.setting] = strings.Join(s.node.LogDirs, ",")
	}
	if s.node.Seeds != nil {
		values[clusterJoin.setting] = strings.Join(s.node.Seeds, ",")
	}
	return values
}
