package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
)

const introduction = `Administers an Ikada cluster, and writes and reads its records. Any broker answers for the whole cluster.

A request has the rights that its user would have as a Kafka client. A value that the broker could not find out is null,
and a result's warnings say what is missing. The header ` + staleHeader + ` marks the responses of a broker whose
metadata may be out of date.`

func configuration() huma.Config {
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Ikada", Version: "1", Description: introduction},
			Components: &huma.Components{
				Schemas: huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{
					"password": {Type: "http", Scheme: "basic"},
					"token":    {Type: "http", Scheme: "bearer", BearerFormat: "JWT"},
				},
			},
			// The empty entry is for a cluster without logins.
			Security: []map[string][]string{{"password": {}}, {"token": {}}, {}},
		},
		Formats:       map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat},
		DefaultFormat: "application/json", RejectUnknownQueryParameters: true,
		Transformers: []huma.Transformer{explainFaults},
	}
}

// Describe returns the OpenAPI description of every route.
func Describe() *huma.OpenAPI { return newServer(Options{}).api.OpenAPI() }

const descriptionPattern = "GET " + Prefix + "/openapi.json"

// addDescription must follow all other routes. The description is the same on every cluster, and so needs no login. All
// its readers share one copy.
func (s *server) addDescription() {
	description := s.api.OpenAPI()
	for _, schema := range description.Components.Schemas.Map() {
		forbidNullArrays(schema)
	}
	encoded := sync.OnceValues(func() ([]byte, error) { return json.Marshal(description) })
	s.mux.HandleFunc(descriptionPattern, func(w http.ResponseWriter, _ *http.Request) {
		text, err := encoded()
		if err != nil {
			WriteError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	})
}

// packagePath matches the import path in front of a type argument's name.
var packagePath = regexp.MustCompile(`[\w.\-/]*/`)

// schemaName puts the package before a type's name, because the subjects use the same short names.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return huma.DefaultSchemaNamer(t, hint)
	}
	var name strings.Builder
	for _, word := range strings.FieldsFunc(packagePath.ReplaceAllString(t.String(), ""), func(r rune) bool { return strings.ContainsRune(".[]*,", r) }) {
		if word != "httpapi" && word != "huma" && word != "operations" {
			name.WriteString(strings.ToUpper(word[:1]) + word[1:])
		}
	}
	return name.String()
}

// forbidNullArrays states in a schema what jsonFormat ensures.
func forbidNullArrays(schema *huma.Schema) {
	if schema.Type == huma.TypeArray {
		schema.Nullable = false
		forbidNullArrays(schema.Items)
	}
	if values, isMap := schema.AdditionalProperties.(*huma.Schema); isMap {
		forbidNullArrays(values)
	}
	for _, property := range schema.Properties {
		forbidNullArrays(property)
	}
}
