// Package wire holds what the clients of all providers share: a guarded HTTP client, and the meaning of failures.
package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
)

const (
	maxReplySize = 16 << 20
	// shortestSecret keeps a placeholder, such as the key "ollama", from being struck out of what a model says.
	shortestSecret = 12
)

// Endpoint is a server and the key for it.
type Endpoint struct {
	URL string
	key string
}

// NewEndpoint refuses a URL that could hold a secret, because errors quote it.
func NewEndpoint(address, key string) (Endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return Endpoint{}, errors.New("the model's URL must begin with http:// or https:// and a host; there is no default")
	}
	if parsed.User != nil || strings.ContainsAny(address, "?#") {
		return Endpoint{}, errors.New("the model's URL cannot hold a user, a password, a query or a fragment")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Endpoint{}, errors.New("the model's key holds a space, a line end or a character that is not ASCII")
	}
	return Endpoint{URL: strings.TrimSuffix(address, "/") + "/", key: key}, nil
}

// Exchange is an HTTP client for one request. It follows no redirect, which would take the key along.
type Exchange struct {
	endpoint Endpoint
	status   int
	header   http.Header
}

// Exchange returns the client for one request.
func (e Endpoint) Exchange() *Exchange { return &Exchange{endpoint: e} }

// Do sends the request, and bounds the size of the response.
func (x *Exchange) Do(request *http.Request) (*http.Response, error) {
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err == nil {
		x.status, x.header = response.StatusCode, response.Header
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplySize)
	}
	return response, err
}

// Failure says what an SDK's error means. said is the server's own message, if the SDK found one.
func (x *Exchange) Failure(ctx context.Context, err error, said string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure := &model.Error{Fault: event.Unavailable, RetryAfter: retryAfter(x.header, time.Now())}
	switch status := x.status; {
	case status == http.StatusTooManyRequests:
		failure.Fault = event.RateLimited
	case status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout:
		failure.Fault = event.TimedOut
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The server's message may quote a part of the key.
		failure.Fault, said = event.BadRequest, "the server does not accept the key for this"
	case status >= 300 && status < 400:
		failure.Fault, said = event.BadRequest, "a redirect is not followed; give the URL that it leads to"
	case status >= 400 && status < 500 && status != http.StatusConflict:
		failure.Fault = event.BadRequest
	}
	if failure.Detail = cmp.Or(said, err.Error()); x.status != 0 {
		failure.Detail = fmt.Sprintf("HTTP %d: %s", x.status, failure.Detail)
	}
	failure.Detail = fmt.Sprintf("%.1000s", x.endpoint.redactError(failure.Detail))
	return failure
}

// Finish returns a reply without the key, and an error if it has a fault.
func (x *Exchange) Finish(reply model.Reply, fault event.ModelFault, detail string) (model.Reply, error) {
	redact := x.endpoint.redact
	reply.Text, reply.Model = redact(reply.Text), redact(reply.Model)
	if reply.Opaque != nil {
		reply.Opaque = json.RawMessage(redact(string(reply.Opaque)))
	}
	for i, call := range reply.Calls {
		reply.Calls[i] = model.Call{ID: redact(call.ID), Tool: redact(call.Tool), Arguments: redact(call.Arguments)}
	}
	if fault == "" {
		return reply, nil
	}
	return reply, &model.Error{Fault: fault, Detail: x.endpoint.redactError(detail)}
}

func (e Endpoint) redact(text string) string {
	if len(e.key) < shortestSecret {
		return text
	}
	// Some servers escape each slash in JSON.
	return strings.NewReplacer(e.key, "[key]", strings.ReplaceAll(e.key, "/", `\/`), "[key]").Replace(text)
}

// redactError also strikes out a short key, where it stands as a word of its own.
func (e Endpoint) redactError(text string) string {
	if e.key == "" || len(e.key) >= shortestSecret {
		return e.redact(text)
	}
	return regexp.MustCompile(`(^|\W)`+regexp.QuoteMeta(e.key)+`(\b|\W|$)`).ReplaceAllString(text, "${1}[key]${2}")
}

// retryAfter reads RFC 9110's seconds or date, and the milliseconds that some providers send beside them.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const longest = 365 * 24 * time.Hour
	span := func(text string, unit time.Duration) time.Duration {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) {
			return 0
		}
		return time.Duration(min(max(number, 0)*float64(unit), float64(longest)))
	}
	wait := cmp.Or(span(header.Get("Retry-After-Ms"), time.Millisecond), span(header.Get("Retry-After"), time.Second))
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil && wait == 0 {
		wait = max(date.Sub(now), 0)
	}
	return wait
}

// Tokens returns the sum of a server's counts, of which a negative one is none.
func Tokens(counts ...int64) (sum uint64) {
	for _, count := range counts {
		sum += uint64(min(max(count, 0), event.MaxInteger))
	}
	return sum
}

// Object returns the members of a JSON object, with their values as they are written, and none for any other text.
func Object(text []byte) map[string]any {
	var members map[string]json.RawMessage
	object := map[string]any{}
	if json.Unmarshal(text, &members) == nil {
		for name, value := range members {
			object[name] = value
		}
	}
	return object
}
