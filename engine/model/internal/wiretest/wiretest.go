// Package wiretest holds the tests that the client of every provider must pass, against a server on loopback.
package wiretest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
)

// Key is the key that the clients are given.
const Key = "sk-test-0123456789abcdef"

// Connect makes a provider's client.
type Connect func(url, key string) (model.Client, error)

// Request has one of everything.
var Request = model.Request{
	Parameters: model.Parameters{ID: "big-1", MaxTokens: 64000, ReasoningEffort: "high"},
	System:     "Be brief.",
	Tools:      []model.Tool{{Name: "look", Description: "Looks.", Schema: json.RawMessage(`{"type":"object","properties":{"n":{"maximum":9007199254740993}}}`)}},
	Messages: []model.Message{
		{Role: event.RoleUser, Text: "hello"},
		{
			Role: event.RoleAssistant, Opaque: json.RawMessage(`[{"type":"thinking","thinking":"hm","signature":"c2ln"}]`),
			Calls: []model.Call{{ID: "c1", Tool: "look", Arguments: `{"n":9007199254740993}`}, {ID: "c2", Tool: "look", Arguments: `{"n":`}},
		},
		{Role: event.RoleUser, Results: []model.Result{{ID: "c1", Text: "seen"}, {ID: "c2", Text: "refused", Failed: true}}},
	},
}

// Response is what a server answers. Header is pairs of name and value.
type Response struct {
	Status int
	Body   string
	Header []string
}

// Exchange is the one request that a server got, and what the client made of its response.
type Exchange struct {
	*http.Request
	Sent  string
	Reply model.Reply
	Err   error
}

// Ask sends Request to a server of its own, and fails the test unless that gets exactly one request.
// After a status of 400 a repaired one may follow, since the reply in Request is in the form of version 1.
func Ask(t *testing.T, connect Connect, key string, response Response) Exchange {
	t.Helper()
	got := make(chan Exchange, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ := io.ReadAll(r.Body)
		got <- Exchange{Request: r, Sent: string(sent)}
		w.Header().Set("Content-Type", "application/json")
		for i := 0; i < len(response.Header); i += 2 {
			w.Header().Set(response.Header[i], response.Header[i+1])
		}
		w.WriteHeader(response.Status)
		_, _ = io.WriteString(w, response.Body)
	}))
	defer server.Close()
	reply, err := complete(t.Context(), connect, server.URL+"/base", key)
	if len(got) != 1 && (len(got) != 2 || response.Status != http.StatusBadRequest) {
		t.Fatalf("the server got %d requests, and the error is %v", len(got), err)
	}
	exchange := <-got
	exchange.Reply, exchange.Err = reply, err
	return exchange
}

func complete(ctx context.Context, connect Connect, url, key string) (model.Reply, error) {
	client, err := connect(url, key)
	if err != nil {
		return model.Reply{}, err
	}
	return client.Complete(ctx, Request)
}

// AtTemperature returns a Connect whose clients are asked for that temperature.
func AtTemperature(connect Connect, temperature float64) Connect {
	return func(url, key string) (model.Client, error) {
		client, err := connect(url, key)
		return model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
			request.Temperature = &temperature
			return client.Complete(ctx, request)
		}), err
	}
}

// WantSent compares the request's body as JSON, with exact numbers.
func (x Exchange) WantSent(t *testing.T, want string) {
	t.Helper()
	var values [2]any
	for i, text := range []string{x.Sent, want} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&values[i]); err != nil {
			t.Fatal(err)
		}
	}
	if !reflect.DeepEqual(values[0], values[1]) {
		t.Errorf("the client sent\n%s\nwant\n%s", x.Sent, want)
	}
}

// WantReply compares the reply, which must also be kept as it came, with that part of the response.
func (x Exchange) WantReply(t *testing.T, want model.Reply, kept string) {
	t.Helper()
	want.Opaque = x.Reply.Opaque
	if x.Err != nil || !reflect.DeepEqual(x.Reply, want) || !strings.Contains(string(x.Reply.Opaque), kept) {
		t.Errorf("got %+v, kept as %s, and %v", x.Reply, x.Reply.Opaque, x.Err)
	}
}

// WantFault checks the failure, and that neither it nor the reply holds the key. It returns the wait that was asked for.
func (x Exchange) WantFault(t *testing.T, fault event.ModelFault, detail string) time.Duration {
	t.Helper()
	failure, ok := errors.AsType[*model.Error](x.Err)
	if !ok || failure.Fault != fault || !strings.Contains(failure.Detail, detail) {
		t.Fatalf("got %v, want %s with %q", x.Err, fault, detail)
	}
	if text, _ := json.Marshal([]any{failure, x.Reply}); strings.Contains(string(text), Key[:10]) {
		t.Errorf("the key is in %s", text)
	}
	return failure.RetryAfter
}

// Failures tests what is the same for all providers. errorBody is the provider's error, with MESSAGE for its text.
func Failures(t *testing.T, connect Connect, errorBody string) {
	saying := func(message string) string { return strings.Replace(errorBody, "MESSAGE", message, 1) }
	inAnHour := time.Now().Add(time.Hour + time.Minute).UTC().Format(http.TimeFormat)
	for name, c := range map[string]struct {
		response Response
		fault    event.ModelFault
		detail   string
		wait     time.Duration
	}{
		"a rate limit":       {Response{429, saying("slow down"), []string{"Retry-After", "7"}}, event.RateLimited, "HTTP 429: slow down", 7 * time.Second},
		"until a date":       {Response{429, saying("later"), []string{"Retry-After", inAnHour}}, event.RateLimited, "later", time.Hour},
		"for milliseconds":   {Response{429, "", []string{"Retry-After-Ms", "1500"}}, event.RateLimited, "429", 1500 * time.Millisecond},
		"for no clear time":  {Response{429, "", []string{"Retry-After", "NaN"}}, event.RateLimited, "429", 0},
		"an overload":        {Response{529, saying("Overloaded"), nil}, event.Unavailable, "Overloaded", 0},
		"a proxy's page":     {Response{502, "<html>" + Key, []string{"Content-Type", "text/html"}}, event.Unavailable, "HTTP 502", 0},
		"a gateway time-out": {Response{504, "", nil}, event.TimedOut, "HTTP 504", 0},
		"a bad request":      {Response{400, saying("no model for " + Key), nil}, event.BadRequest, "no model for [key]", 0},
		"in a list":          {Response{404, "[" + saying("no such model") + "]", nil}, event.BadRequest, "HTTP 404: no such model", 0},
		"a wrong key":        {Response{401, saying("Incorrect key " + Key[:12] + "***"), nil}, event.BadRequest, "does not accept the key", 0},
		"a redirect":         {Response{307, "", []string{"Location", "/elsewhere"}}, event.BadRequest, "redirect", 0},
		"broken JSON":        {Response{200, `{"id":`, nil}, event.Unavailable, "HTTP 200", 0},
		"null":               {Response{200, `null`, nil}, event.Unavailable, "HTTP 200", 0},
		"another object":     {Response{200, `{}`, nil}, event.Unavailable, "the response is not", 0},
		"a flood":            {Response{200, strings.Repeat(" ", 17<<20), nil}, event.Unavailable, "too large", 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := Ask(t, connect, Key, c.response).WantFault(t, c.fault, c.detail)
			if got != c.wait && got.Truncate(time.Hour) != time.Hour || got < c.wait {
				t.Errorf("the wait is %v, want %v", got, c.wait)
			}
		})
	}
	t.Run("a short key, or an escaped one", func(t *testing.T) {
		Ask(t, connect, "hunter2", Response{400, saying("no model for Bearer hunter2."), nil}).WantFault(t, event.BadRequest, "for Bearer [key].")
		got := Ask(t, connect, Key+"/x", Response{502, `{"error":{"upstream":"` + Key + `\/x"}}`, nil})
		got.WantFault(t, event.Unavailable, "HTTP 502")
	})
	t.Run("a spent quota", func(t *testing.T) {
		for _, failure := range []string{
			`"type":"insufficient_quota"`, `"code":"insufficient_quota"`, `"code":"credit_balance_exhausted"`,
			`"code":"organization_spend_limit_exceeded"`, `"code":"project_spend_limit_exceeded"`, `"code":"organization_usage_limit_exceeded"`,
			`"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}`,
		} {
			Ask(t, connect, Key, Response{429, `{"error":{"message":"no more",` + failure + `}}`, nil}).WantFault(t, event.BadRequest, "quota is used up")
		}
	})
	t.Run("no reply", func(t *testing.T) { noReply(t, connect) })
	t.Run("a bad URL or key", func(t *testing.T) {
		for url, key := range map[string]string{"": Key, "localhost:1": Key, "http://me:" + Key + "@127.0.0.1": "", "http://127.0.0.1?key=" + Key: "", "http://127.0.0.1": Key + "\n"} {
			if _, err := connect(url, key); err == nil || strings.Contains(err.Error(), Key) {
				t.Errorf("%q: got %v", url, err)
			}
		}
	})
}

func noReply(t *testing.T, connect Connect) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := complete(ctx, connect, server.URL, Key); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// IgnoresEnvironment sets the SDK's variables, urlVariable to a second server, and holds that none of them is used.
func IgnoresEnvironment(t *testing.T, connect Connect, urlVariable string, others ...string) {
	var reached atomic.Bool
	decoy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer decoy.Close()
	t.Setenv(urlVariable, decoy.URL)
	for _, variable := range others {
		t.Setenv(variable, "X-Surprise:surprise")
	}
	header, _ := json.Marshal(Ask(t, connect, "", Response{Status: 500}).Header)
	if reached.Load() || strings.Contains(strings.ToLower(string(header)), "surprise") {
		t.Errorf("the environment was used; the header is %s", header)
	}
}
