package action

import (
	"encoding/json"
	"testing"
)

// FuzzNew holds that the judge reads a recorded action as the engine did, whatever a planner proposed.
func FuzzNew(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2e3,{"b":null}],"c":"<\u2028>"}`, `{"k":1,"K":2}`, `{"a":"\ud800"}`, "{\"a\":\"\xff\"}", `1,2`, `{`, ``} {
		f.Add("pay", seed)
	}
	f.Fuzz(func(t *testing.T, tool, arguments string) {
		proposed, err := New("", tool, []byte(arguments))
		if err != nil {
			t.Fatal(err)
		}
		recorded, err := Read(proposed.Payload)
		if err != nil || !recorded.Same(proposed) || (recorded.Fault == nil) != (recorded.Parsed != nil) {
			t.Fatalf("%s is read as %+v, %v", proposed.Payload, recorded, err)
		}
		if recorded.Fault == nil && (!recorded.IsUnambiguous() || len(arguments) > 2 && !json.Valid([]byte(arguments)) && len(recorded.Parsed) > 0) {
			t.Fatalf("%q passes as %s", arguments, recorded.Payload)
		}
	})
}
