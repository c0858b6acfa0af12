package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
)

// Refusal returns an error that is sent with the given status and sentence (RFC 9457).
func Refusal(status int, detail string) error {
	return &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: detail}
}

// WriteError sends an error as the whole response, with any headers from huma.ErrorWithHeaders.
func WriteError(w http.ResponseWriter, err error) {
	copyHeaders(w, err)
	problem := problemOf(err)
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Del("Content-Disposition")
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem)
}

func copyHeaders(w http.ResponseWriter, err error) {
	if with, found := errors.AsType[huma.HeadersError](err); found {
		maps.Copy(w.Header(), with.GetHeaders())
	}
}

func problemOf(err error) *huma.ErrorModel {
	if problem, found := errors.AsType[*huma.ErrorModel](err); found {
		return problem
	}
	status := statusOf(err)
	return &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: InWords(err)}
}

func statusOf(err error) int {
	code, _ := errors.AsType[*kerr.Error](err)
	switch code {
	case nil:
		if errors.Is(err, admin.ErrNoNode) {
			return http.StatusNotFound
		}
		return http.StatusServiceUnavailable
	case kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed:
		return http.StatusForbidden
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.GroupIDNotFound, kerr.ResourceNotFound, kerr.BrokerIDNotRegistered:
		return http.StatusNotFound
	case kerr.TopicAlreadyExists, kerr.PolicyViolation, kerr.NonEmptyGroup, kerr.GroupSubscribedToTopic, kerr.UnknownMemberID,
		kerr.ReassignmentInProgress, kerr.DuplicateResource, kerr.SecurityDisabled, kerr.TopicDeletionDisabled, kerr.UnsupportedVersion:
		return http.StatusConflict
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		return http.StatusRequestEntityTooLarge
	case kerr.ThrottlingQuotaExceeded:
		return http.StatusTooManyRequests
	case kerr.UnknownServerError:
		return http.StatusInternalServerError
	}
	if code.Retriable {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// plainWords replace the general texts of the errors that operators meet most, which name only a code.
var plainWords = func() *strings.Replacer {
	pairs := []string{"unable to dial: ", ""} // The Kafka client puts this before the tunnel's own sentence.
	for code, words := range map[error]string{
		kerr.TopicAuthorizationFailed:   "you have no permission for this on the topic",
		kerr.GroupAuthorizationFailed:   "you have no permission for this on the group",
		kerr.ClusterAuthorizationFailed: "you have no permission for this on the cluster",
		kerr.UnknownTopicOrPartition:    "the topic or the partition does not exist",
		kerr.LeaderNotAvailable:         "the partition has no leader",
		kerr.NotLeaderForPartition:      "the partition's leader has changed or is cut off",
		kerr.CoordinatorNotAvailable:    "the group's coordinator is not available",
		kerr.NotCoordinator:             "the group's coordinator has changed",
		kerr.CoordinatorLoadInProgress:  "the group's coordinator is still loading",
		kerr.NotEnoughReplicas:          "too few replicas are in sync",
		kerr.NotController:              "the cluster has no controller",
		kerr.NonEmptyGroup:              "the group still has members",
		kerr.SecurityDisabled:           "ACLs are off on this cluster",
		kerr.RequestTimedOut:            "the cluster did not answer in time",
		context.DeadlineExceeded:        "the cluster did not answer in time",
	} {
		pairs = append(pairs, code.Error(), words)
	}
	return strings.NewReplacer(pairs...)
}()

// listHint matches the end of an error that sends a user of the command line to a list, which the API has itself.
var listHint = regexp.MustCompile(`; (see 'ikada \w+ list'|'ikada \w+ list' shows those that \w+)$`)

// InWords returns the text of an error for a person who does not know Kafka's error codes, and is not using the command line.
func InWords(err error) string {
	text := listHint.ReplaceAllString(plainWords.Replace(err.Error()), "")
	if code, found := errors.AsType[*kerr.Error](err); found {
		text = strings.ReplaceAll(text, code.Error(), code.Description)
	}
	return text
}

// maxFaults is how many of a request's faults an error names.
const maxFaults = 10

// explainFaults puts what validation found into the error's sentence. It drops the values that were refused,
// which may hold a password.
func explainFaults(_ huma.Context, _ string, body any) (any, error) {
	problem, failed := body.(*huma.ErrorModel)
	if !failed || len(problem.Errors) == 0 {
		return body, nil
	}
	problem.Errors = problem.Errors[:min(len(problem.Errors), maxFaults)]
	var faults []string
	for _, fault := range problem.Errors {
		fault.Value = nil
		faults = append(faults, fmt.Sprintf("%.200s: %.300s", fault.Location, fault.Message))
	}
	problem.Detail = "the request is not valid: " + strings.Join(faults, "; ")
	return problem, nil
}
