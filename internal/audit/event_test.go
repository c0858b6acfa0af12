package audit

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestTheJSONFormNeverChanges(t *testing.T) {
	const text = `{"id":"1-0","time":"2027-01-02T03:04:05.006Z","user":"User:a","address":"10.0.0.1:5","listener":"L","client_id":"c","broker":1,
		"action":"DeleteTopics","resource_type":"topic","resource":"t","effect":"deleted","changes":[{"name":"n","old":"1","new":null}],
		"outcome":"failed","error":"E","count":2}`
	var event Event
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&event))
	again, err := json.Marshal(event)
	require.NoError(t, err)
	require.JSONEq(t, text, string(again))
}

func FuzzRecordedTextIsPrintableAndBounded(f *testing.F) {
	for _, seed := range []string{"plain", "a\nb\x1b[2J", "\u202e\u0085\xff", strings.Repeat("é\x00", 5000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e := Event{
			Actor: Actor{User: text, ClientID: text, Action: text}, Resource: Resource{Name: text}, Error: text, Changes: []Change{{text, &text, &text}},
		}.Normalized()[0]
		for _, got := range []string{e.User, e.ClientID, e.Action, e.Name, e.Error, e.Changes[0].Name, *e.Changes[0].Old, *e.Changes[0].New} {
			require.True(t, utf8.ValidString(got))
			require.False(t, strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsGraphic(r) }), got)
			require.LessOrEqual(t, len(got), maxValueBytes+len("..."))
		}
		require.True(t, Filter{User: text, Resource: text}.Matcher()(&e))
	})
}

func TestALargeEventIsSplitWithoutLosingAChange(t *testing.T) {
	var event Event
	for i := range 10_000 {
		event.Changes = append(event.Changes, Change{Name: strconv.Itoa(i), New: new("value")})
	}
	var kept []Change
	for _, part := range event.Normalized() {
		require.LessOrEqual(t, part.Size(), maxChangesBytes+eventOverhead)
		kept = append(kept, part.Changes...)
	}
	require.Equal(t, event.Changes, kept)
}

func TestFilter(t *testing.T) {
	event := &Event{Time: 10, Actor: Actor{User: "User:alice"}, Resource: Resource{Topic, "orders"}, Outcome: Denied}
	for filter, want := range map[Filter]bool{
		{Until: 10}: true, {Until: 9}: false, {Outcome: Denied}: true, {Outcome: Failed}: false,
		{}: true, {Since: 10}: true, {Since: 11}: false, {User: "alice"}: true, {User: "User:alice"}: true, {User: "ali"}: false,
		{Resource: "orders"}: true, {Resource: "topic:orders"}: true, {Resource: "topic:"}: true,
		{Resource: "group:orders"}: false, {Resource: "topic"}: false, {User: "alice", Resource: "order"}: false,
	} {
		require.Equal(t, want, filter.Matcher()(event), "%+v", filter)
	}
}
