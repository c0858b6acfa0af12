package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/records"
)

const (
	recordsPath = "/topics/{topic}/records"
	recordPath  = recordsPath + "/{partition}/{offset}"
	// maxRecordsBody holds the cursor of any topic, and keeps a write well within a tunnel's limit on a request.
	maxRecordsBody = 4 << 20
)

const readingDescription = `Gives committed records, merged by time across partitions, and in the order of their offsets within each.
To go on, pass the page's older or newer as the cursor, to any broker. Pages neither skip nor repeat a record, unless an unclean election shortens a log.
A page reads for about two seconds, or one if it searches, and holds about 4 MiB. So go by has_older and has_newer, not by the number of records.`

const writingDescription = `Takes one record, or several under "records", in the form of 'ikada consume -o json'. It never creates the topic.
It answers 201 once every in-sync replica has every record, and 207 if only some were written or an outcome is unknown.
After an error, none was written. A partition's records are written in order, and none after one that has failed.`

// recordPage is a page with its warnings in words.
type recordPage struct {
	records.Page
	Warnings []string `json:"warnings" doc:"What the page lacks: partitions that cannot be read, and records behind an open transaction."`
}

// newRecords is one record, or a list of them.
type newRecords struct {
	// Value hides that of the Input, which is required.
	Value json.RawMessage `json:"value,omitempty" doc:"The value of a single record, as in the items of records."`
	records.Input
	Records []records.Input `json:"records,omitempty" minItems:"1" maxItems:"10000"`
}

// receipt is a records.Receipt with its error in words.
type receipt struct {
	records.Receipt
	Error string `json:"error,omitempty" doc:"Why the record was not written, or is not known to be."`
}

// receipts is the result of a write.
type receipts struct {
	Records []receipt `json:"records" doc:"One for each record of the request, in its order."`
}

type receiptsResponse struct {
	Status int
	Body   receipts
}

type valueResponse struct {
	Type        string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

func (s *server) addRecordRoutes() {
	const tag = "Records"
	handle(s, route{method: http.MethodGet, path: recordsPath, id: "listRecords", tag: tag, summary: "Read or search a topic's records", description: readingDescription},
		func(ctx context.Context, c *operations.Cluster, in *struct {
			Topic string `path:"topic"`
			records.Query
		}) (recordPage, error) {
			return s.readRecords(ctx, c, in.Topic, in.Query)
		})
	handle(s, route{
		method: http.MethodPost, path: recordsPath + "/read", id: "readRecords", tag: tag, preview: true, maxBody: maxRecordsBody,
		summary:     "Read or search a topic's records, with the query in the body",
		description: "It is listRecords for a topic of thousands of partitions, whose cursor is too long for an address. It changes nothing.",
	}, func(ctx context.Context, c *operations.Cluster, in *struct {
		Topic string `path:"topic"`
		Body  records.Query
	}) (recordPage, error) {
		return s.readRecords(ctx, c, in.Topic, in.Body)
	})
	handle(s, route{method: http.MethodGet, path: recordPath, id: "getRecord", tag: tag, summary: "Show one record, up to 4 MiB of it"},
		func(ctx context.Context, c *operations.Cluster, at *records.Address) (records.Record, error) {
			return records.Get(ctx, c, s.Decompression, *at)
		})
	handleRaw(s, route{method: http.MethodGet, path: recordPath + "/value", id: "getRecordValue", tag: tag, summary: "Download the value of a record of up to 16 MiB"},
		func(ctx context.Context, c *operations.Cluster, at *records.Address) (*valueResponse, error) {
			value, err := records.Value(ctx, c, s.Decompression, *at)
			file := map[string]string{"filename": fmt.Sprintf("%s-%d-%d.bin", at.Topic, at.Partition, at.Offset)}
			return &valueResponse{"application/octet-stream", mime.FormatMediaType("attachment", file), value}, err
		})
	handleRaw(s, route{
		method: http.MethodPost, path: recordsPath, id: "produceRecords", tag: tag, status: http.StatusCreated, maxBody: maxRecordsBody,
		summary: "Write records to a topic", description: writingDescription,
	}, func(ctx context.Context, c *operations.Cluster, in *struct {
		Topic string `path:"topic"`
		Body  newRecords
	}) (*receiptsResponse, error) {
		return writeRecords(ctx, c, in.Topic, in.Body)
	})

	// These are the responses that the routes' types do not show.
	paths := s.api.OpenAPI().Paths
	paths[recordPath+"/value"].Get.Responses["200"].Content = map[string]*huma.MediaType{"application/octet-stream": {}}
	written := paths[recordsPath].Post.Responses
	written["207"] = &huma.Response{Description: "Not every record is known to be written", Content: written["201"].Content}
}

func (s *server) readRecords(ctx context.Context, c *operations.Cluster, topic string, query records.Query) (recordPage, error) {
	page, err := records.Read(ctx, c, s.Decompression, topic, query)
	return recordPage{page, sentences(page.Warnings...)}, err
}

func writeRecords(ctx context.Context, c *operations.Cluster, topic string, body newRecords) (*receiptsResponse, error) {
	body.Input.Value = body.Value
	if body.Records == nil {
		body.Records = []records.Input{body.Input}
	} else if !reflect.ValueOf(body.Input).IsZero() {
		return nil, operations.Invalid(`give either one record's fields or "records", and not both`)
	}
	outcomes, err := records.Write(ctx, c, topic, body.Records)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(outcomes, func(r records.Receipt) bool { return r.Outcome != records.NotWritten }) {
		return nil, outcomes[0].Err
	}
	response := &receiptsResponse{Status: http.StatusCreated}
	for _, outcome := range outcomes {
		described := receipt{Receipt: outcome}
		if outcome.Err != nil {
			response.Status, described.Error = http.StatusMultiStatus, InWords(outcome.Err)
		}
		response.Body.Records = append(response.Body.Records, described)
	}
	return response, nil
}
