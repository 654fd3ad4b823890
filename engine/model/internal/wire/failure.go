package wire

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
)

// failure says what a response means that is no reply. cause is why it could not be had or read, if so.
func (c *client) failure(got response, cause error) *model.Error {
	said := provider.ReadFailure(got.body)
	failure := &model.Error{Fault: event.Unavailable, RetryAfter: retryAfter(got.header, time.Now()), Detail: said.Detail()}
	switch status := got.status; {
	case said.SpentQuota != "":
		failure.Fault = event.BadRequest
	case status == http.StatusTooManyRequests:
		failure.Fault = event.RateLimited
	case status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout:
		failure.Fault = event.TimedOut
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The server's message may quote a part of the key.
		failure.Fault, failure.Detail = event.BadRequest, "the server does not accept the key for this"
	case status >= 300 && status < 400:
		failure.Fault, failure.Detail = event.BadRequest, "a redirect is not followed; give the URL that it leads to"
	case status >= 400 && status < 500 && status != http.StatusConflict:
		failure.Fault = event.BadRequest
	}
	switch {
	case failure.Detail != "":
	case cause != nil:
		failure.Detail = cause.Error()
	default:
		failure.Detail = cmp.Or(string(c.key.strikeFromJSON(got.body)), "the response is empty")
	}
	failure.Detail = fmt.Sprintf("%.1000s", c.key.strikeFromError(failure.Detail))
	if got.status != 0 {
		failure.Detail = fmt.Sprintf("HTTP %d: %s", got.status, failure.Detail)
	}
	return failure
}

// invalid tells of a request that was refused, at last with its history repaired. Either response may name the cause.
// The limit of tokens is a common one, and servers have their own words for it.
func (c *client) invalid(first, last response, maxTokens uint32) *model.Error {
	failure := c.failure(first, nil)
	if detail := c.failure(last, nil).Detail; detail != failure.Detail {
		failure.Detail += "; and with its earlier replies repaired, " + detail
	}
	failure.Detail += fmt.Sprintf(" (max_tokens is %d; lower it if the model allows less)", maxTokens)
	return failure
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
