package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/ledger"
)

const testKey = "sk-test-0123456789abcdef"

type object = map[string]any

func parse(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(fmt.Errorf("%w in %s", err, text))
	}
	return value
}

func list(value any) []any {
	elements, _ := value.([]any)
	return elements
}

// server is a provider on loopback. It refuses a request for which its rules have an error.
type server struct {
	*httptest.Server
	refused int
	// said is the body of its last reply.
	said string
}

func newServer(t *testing.T, rules func(request object) (string, error)) *server {
	var mu sync.Mutex
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		reply, err := rules(parse(string(must(io.ReadAll(r.Body)))).(object))
		if err != nil {
			s.refused++
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%q}}`, err)
			return
		}
		s.said = reply
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(s.Close)
	return s
}

func (a *agent) asking(client model.Client) model.Planner {
	planner := a.planner("hello")
	planner.Model.Client, planner.Model.Temperature = client, nil
	return planner
}

// interrupted returns a run whose engine was closed during the first call that the client proposed, resumed in another.
func (a *agent) interrupted(client model.Client) *engine.Run {
	a.t.Helper()
	a.look = a.eng.Close
	if err := must(a.eng.Start(ctx, "hello")).Drive(ctx, a.asking(client), engine.Answered); !errors.Is(err, ledger.ErrClosed) {
		a.t.Fatal(err)
	}
	a.look, a.eng = func() error { return nil }, must(engine.Open(a.dir, a.config))
	return must(a.eng.Resume(ctx, "hello"))
}
