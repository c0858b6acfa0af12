package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/assert"
)

func TestFieldsOfOneKindHaveOneKindOfName(t *testing.T) {
	for schemaName, schema := range Describe().Components.Schemas.Map() {
		for name, property := range schema.Properties {
			if property.Type == huma.TypeInteger {
				assert.NotContains(t, strings.Fields("partitions topics groups users acls quotas segments"), name, "%s: a count ends in _count", schemaName)
				assert.NotContains(t, strings.Fields("start end source_end"), name, "%s: an offset ends in _offset", schemaName)
				assert.NotContains(t, name, "size", "%s: a size is called bytes", schemaName)
			}
			for _, value := range property.Enum {
				assert.NotContains(t, value, "_", "%s.%s: a value has dashes", schemaName, name)
			}
		}
	}
}

// A script whose list or variable has come out empty must not reach every partition, topic or host.
func TestAnEmptyChoiceDoesNotStandForAll(t *testing.T) {
	for _, request := range []string{
		`/topics/a/trim {"before": "end", "partitions": []}`,
		`/topics/a/trim {"before": "end", "id": ""}`,
		`/links/a/failover {"topics": ""}`,
		`/links/a/promote {"topics": ""}`,
		`/groups/a/move/preview {"to": "end", "topics": []}`,
		`/groups/a/move/preview {"to": "end", "partitions": []}`,
		`/acls {"permission": "allow", "principals": ["a"], "operations": ["read"], "topics": ["a"], "hosts": []}`,
		`/elections {"unclean": true, "partitions": []}`,
		`/backup/restore {"topics": ""}`,
	} {
		path, body, _ := strings.Cut(request, " ")
		response := post(t, serverWithList(nil), path, strings.NewReader(body))
		assert.Equal(t, http.StatusUnprocessableEntity, response.Code, request)
		assert.Contains(t, response.Body.String(), "length", request)
	}
}
