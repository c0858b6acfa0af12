package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/reference/configuration.md")

func TestReferenceIsCurrent(t *testing.T) {
	var open []string
	for _, key := range slices.Sorted(maps.Keys(openValues)) {
		open = append(open, key+"="+openValues[key])
	}
	var page strings.Builder
	require.NoError(t, template.Must(template.ParseFiles("testdata/reference.md.tmpl")).Option("missingkey=error").Execute(&page, map[string]string{
		"Node": brokerTable(sectionNode), "KafkaNode": brokerTable(sectionKafkaNode), "Cluster": brokerTable(sectionCluster),
		"Requests": brokerTable(sectionRequests), "Storage": brokerTable(sectionStorage), "Groups": brokerTable(sectionGroups),
		"Access": brokerTable(sectionSecurity), "Listener": brokerTable(sectionListener), "Java": code(javaKeys...),
		"Transactions": brokerTable(sectionTransactions), "Quotas": brokerTable(sectionQuotas),
		"Balance": brokerTable(sectionBalance), "Throttle": brokerTable(sectionThrottle),
		"Topic": markdownTable(sectionTopic, "Topic | Broker | Default | Meaning | Allowed", func(row *setting) []string {
			return []string{code(row.topicName), spellings(row), defaultText(row), row.doc, row.allowed}
		}),
		"Remote": brokerTable(sectionRemote), "TopicIgnored": reasonTable(sectionTopicIgnored, "Default"),
		"Group": markdownTable(sectionGroup, "Group | Broker | Default | Meaning | Allowed", func(row *setting) []string {
			return []string{code(row.groupName), spellings(row), defaultText(row), row.doc, allowedForGroups(row)}
		}),
		"GroupBounds": markdownTable(sectionGroupBounds, "Setting | Default", func(row *setting) []string {
			return []string{spellings(row), defaultText(row)}
		}),
		"GroupFixed": reasonTable(sectionGroupFixed, "Value"), "GroupIgnored": reasonTable(sectionGroupIgnored, "Default"),
		"Meaningless": code(meaninglessKeys...), "Unsupported": code(unsupportedKeys...), "Security": code(securityKeys...),
		"Switches": code(switches...), "Open": code(open...),
	}))
	const path = "../../docs/reference/configuration.md"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(stored), "run: go test ./internal/config -update")
}

func markdownTable(in section, header string, cells func(*setting) []string) string {
	text := fmt.Sprintf("| %s |\n|%s\n", header, strings.Repeat("---|", strings.Count(header, "|")+1))
	for _, row := range table {
		if row.section == in {
			text += "| " + strings.Join(cells(row), " | ") + " |\n"
		}
	}
	return strings.ReplaceAll(text, "__consumer_offsets", code("__consumer_offsets"))
}

func brokerTable(in section) string {
	return markdownTable(in, "Setting | Default | Meaning | Allowed", func(row *setting) []string {
		doc := row.doc
		if row.live {
			doc += " It can change while the broker runs."
		}
		return []string{spellings(row), defaultText(row), doc, row.allowed}
	})
}

// allowedForGroups gives a setting's default bounds, if it has any.
func allowedForGroups(row *setting) string {
	switch {
	case row.least != nil && row.most != nil:
		return "from " + row.least.fallback + " to " + row.most.fallback
	case row.least != nil:
		return row.least.fallback + " or more"
	case row.most != nil:
		return "up to " + row.most.fallback
	}
	return row.allowed
}

func reasonTable(in section, valueTitle string) string {
	return markdownTable(in, "Setting | "+valueTitle+" | Why", func(row *setting) []string {
		return []string{code(row.topicName + row.groupName), defaultText(row), row.doc + "."}
	})
}

func spellings(row *setting) string {
	if row.names == nil {
		return "none"
	}
	var keys []string
	for _, n := range row.names {
		keys = append(keys, n.key)
	}
	return code(keys...)
}

func defaultText(row *setting) string {
	switch row.fallback {
	case "":
		return "none"
	case noLimit, noRateLimit:
		return "no limit"
	}
	return code(row.fallback)
}

func code(words ...string) string { return "`" + strings.Join(words, "`, `") + "`" }
