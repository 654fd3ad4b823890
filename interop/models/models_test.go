// Package models checks Docket's clients against the providers' own SDKs. Both hold the same conversation with the same
// server. Their requests must be equal, and they must read the same from each reply.
package models

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
)

const (
	key    = "sk-test-0123456789abcdef"
	system = "Be brief."
	prompt = "Look at <1> & tell me."
)

var properties = map[string]any{"n": map[string]any{"type": "integer"}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// request is the part of a request that has a meaning to a provider.
type request struct {
	Method, Path, Type, Authorization, Key, Version string
	Body                                            any
}

// server gives one response to every request.
type server struct {
	*httptest.Server
	requests chan request
}

func serve(t *testing.T, status int, response string) server {
	requests := make(chan request, 10)
	s := server{requests: requests, Server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := r.Header
		got := request{r.Method, r.URL.Path, h.Get("Content-Type"), h.Get("Authorization"), h.Get("X-Api-Key"), h.Get("Anthropic-Version"), nil}
		if err := json.NewDecoder(r.Body).Decode(&got.Body); err != nil {
			t.Error(err)
		}
		requests <- got
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, response)
	}))}
	t.Cleanup(s.Close)
	return s
}

// converse asks twice, the second time with the first reply and a failure of its call. The SDK has just done so,
// and want is what it read.
func (s server) converse(t *testing.T, client model.Client, temperature *float64, want model.Reply) {
	t.Helper()
	if len(s.requests) != 2 {
		t.Fatalf("the SDK made %d requests", len(s.requests))
	}
	theirs := []request{<-s.requests, <-s.requests}
	asked := model.Request{
		Parameters: model.Parameters{ID: "big-1", MaxTokens: 2000, Temperature: temperature, ReasoningEffort: "high"}, System: system,
		Tools:    []model.Tool{{Name: "look", Description: "Looks.", Schema: must(json.Marshal(map[string]any{"type": "object", "properties": properties}))}},
		Messages: []model.Message{{Role: event.RoleUser, Text: prompt}},
	}
	for _, their := range theirs {
		reply, err := client.Complete(t.Context(), asked)
		if want.Opaque = reply.Opaque; err != nil || !reflect.DeepEqual(reply, want) {
			t.Fatalf("the reply is %+v with %v, and the SDK read %+v", reply, err, want)
		}
		if our := <-s.requests; !reflect.DeepEqual(our, their) {
			t.Errorf("the client sent\n%s\nand the SDK\n%s", must(json.Marshal(our)), must(json.Marshal(their)))
		}
		reply.Role = event.RoleAssistant
		results := []model.Result{{ID: reply.Calls[0].ID, Text: "refused", Failed: true}}
		asked.Messages = append(asked.Messages, reply.Message, model.Message{Role: event.RoleUser, Results: results})
	}
}

func wantFault(t *testing.T, client model.Client, fault event.ModelFault, detail string) {
	t.Helper()
	_, err := client.Complete(t.Context(), model.Request{})
	if failure, _ := errors.AsType[*model.Error](err); failure == nil || failure.Fault != fault || !strings.Contains(failure.Detail, detail) {
		t.Errorf("got %v, want %s with %q", err, fault, detail)
	}
}
