package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
)

// This file bounds the memory of requests' bodies. They are decoded and validated before any ACL is looked at, and before
// the request has a slot. That takes some hundred bytes for each value, however short its text is.

const (
	defaultMaxBody = 1 << 20
	// smallBody is how long a body may be without a reservation.
	smallBody = 8 << 10
	// waitingBytes and waitingValues are for all the larger bodies whose requests have no slot yet.
	waitingBytes  = 2 * waitingBytesOfUser
	waitingValues = 750_000
	// These are the part that one logged-in user may hold. Only the cluster's administrators, whose plans can be larger, may
	// send more than waitingValuesOfUser at once.
	waitingBytesOfUser  = maxPlanBytes + 1
	waitingValuesOfUser = 500_000
	// bodyWait is how long a request waits for those. It leaves time to read the body before the connection's deadline.
	bodyWait = 4 * time.Second
)

// reservation is the memory that one request's body is counted for.
type reservation struct {
	principal string
	releases  []func()
}

// reservationKey finds the *reservation in the context of an authenticated request.
type reservationKey struct{}

func (r *reservation) add(ctx context.Context, from *limiter, amount int64) error {
	ctx, cancel := context.WithTimeout(ctx, bodyWait)
	defer cancel()
	release, ok := from.take(ctx, r.principal, amount)
	if r.releases = append(r.releases, sync.OnceFunc(release)); !ok {
		return Refusal(http.StatusServiceUnavailable, "this broker is busy with other large requests; try again")
	}
	return nil
}

// release may be called more than once.
func (r *reservation) release() {
	for _, release := range r.releases {
		release()
	}
}

// readBody replaces a request's body by a copy in memory, for which it adds to held. The copy of one that is too long has
// one byte more than the limit, so that huma refuses it.
func (s *server) readBody(r route, request *http.Request, caller tunnel.Principal, held *reservation) error {
	if request.ContentLength == 0 {
		return nil
	}
	most := cmp.Or(r.maxBody, defaultMaxBody) + 1
	if request.ContentLength > 0 {
		most = min(most, request.ContentLength)
	}
	var body bytes.Buffer
	source := io.LimitReader(request.Body, most)
	_, err := body.ReadFrom(io.LimitReader(source, smallBody+1))
	isLarge := body.Len() > smallBody
	if err == nil && isLarge {
		if err := held.add(request.Context(), s.waitingBytes, most); err != nil {
			return err
		}
		body.Grow(int(most) - body.Len() + bytes.MinRead)
		_, err = body.ReadFrom(source)
	}
	if err != nil {
		return Refusal(http.StatusRequestTimeout, "the body has not arrived whole and in time")
	}
	if request.Body = io.NopCloser(&body); !isLarge {
		return nil
	}
	values := countValues(body.Bytes())
	if values > waitingValuesOfUser && !s.Rights.Allows(caller, kmsg.ACLOperationAlter, auth.Cluster) {
		return Refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf(
			"the body has %d JSON values, and the limit is %d for a user without Alter on the cluster; send it in parts", values, waitingValuesOfUser))
	}
	return held.add(request.Context(), s.waitingValues, min(values, waitingValuesOfUser))
}

// countValues returns how many values a JSON text has at any depth. An empty array or object counts as two.
func countValues(text []byte) int64 {
	count, inString := int64(1), false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}
