package audit

import (
	"fmt"
	"slices"
	"strings"
)

// Filter selects events. Its zero value selects all.
type Filter struct {
	// Since and Until are the first and the last time. Zero leaves that end open.
	Since Time `json:"since,omitempty"`
	Until Time `json:"until,omitempty"`
	// User is a principal, with or without "User:".
	User string `json:"user,omitempty"`
	// Resource is a resource's name, TYPE:NAME, or TYPE: for every resource of a type.
	Resource string `json:"resource,omitempty"`
	Outcome  string `json:"outcome,omitempty"`
}

// finalOutcomes are those that a filter can select. Started is not, because a later event may replace one with that.
var finalOutcomes = []string{Succeeded, Failed, Denied, Partial, Unknown}

// resourceTypes includes one that only an ACL can be for.
var resourceTypes = []string{Topic, Group, Transaction, User, Quota, Broker, Logger, Link, Backup, Cluster, "delegation-token"}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// Normalized spells the types in a filter that a person has typed as events do. It refuses an unknown type of
// resource or outcome, and times in the wrong order, which would select nothing.
func (f Filter) Normalized() (Filter, error) {
	if f.Outcome = strings.ToLower(f.Outcome); f.Outcome != "" && !slices.Contains(finalOutcomes, f.Outcome) {
		return f, fmt.Errorf("the outcome %.100q must be one of %s", f.Outcome, strings.Join(finalOutcomes, ", "))
	}
	if f.Until != 0 && f.Until < f.Since {
		return f, fmt.Errorf("the period ends at %s, before it begins at %s", f.Until, f.Since)
	}
	if kind, name, found := strings.Cut(f.User, ":"); found && strings.EqualFold(kind, "User") {
		f.User = "User:" + name
	}
	kind, name, found := strings.Cut(f.Resource, ":")
	if !found {
		return f, nil
	}
	for _, known := range resourceTypes {
		if strings.EqualFold(withoutSeparators.Replace(kind), withoutSeparators.Replace(known)) {
			f.Resource = known + ":" + name
			return f, nil
		}
	}
	return f, fmt.Errorf("%.100q is no type of resource; the types are %s. A name that has a colon needs its type before it",
		kind, strings.Join(resourceTypes, ", "))
}

// Matcher returns a function that reports whether the filter selects an event.
func (f Filter) Matcher() func(*Event) bool {
	user, principal := printable(f.User, maxNameBytes), printable("User:"+f.User, maxNameBytes)
	resource := printable(f.Resource, maxNameBytes)
	return func(e *Event) bool {
		return e.Time >= f.Since && (f.Until == 0 || e.Time <= f.Until) && (f.Outcome == "" || e.Outcome == f.Outcome) &&
			(user == "" || e.User == user || e.User == principal) &&
			(resource == "" || resource == e.Name || resource == e.Type+":"+e.Name || resource == e.Type+":" || resource == e.Type && e.Name == "")
	}
}
