package event

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"
)

// Activity is the payload of the events from [RunnerStarted] to [ObservationLost]:
// a JSON object whose members have the fields' names in lower case. Other members
// are ignored, so a line of the plain format is one as it stands.
type Activity struct {
	Runner            string
	Step, Item        string
	Command, Template string
	// Resource is what a sandbox denied.
	Resource string
	Error    string
	// Target is a path, a program or an address, and To the new path of a rename.
	Target, To string
}

// bytesSuffix marks a member that holds, in base64, text that is not UTF-8.
// JSON would replace its bytes, and make one name of two files.
const bytesSuffix = "_base64"

func (a *Activity) members() map[string]*string {
	return map[string]*string{
		"runner": &a.Runner, "step": &a.Step, "item": &a.Item, "command": &a.Command, "template": &a.Template,
		"resource": &a.Resource, "error": &a.Error, "target": &a.Target, "to": &a.To,
	}
}

// Draft returns an event of the given type with a as its payload.
func (a Activity) Draft(body Body) Draft {
	object := map[string]string{}
	for name, text := range a.members() {
		switch {
		case !utf8.ValidString(*text):
			object[name+bytesSuffix] = base64.StdEncoding.EncodeToString([]byte(*text))
		case *text != "":
			object[name] = *text
		}
	}
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(object) // a map of strings always encodes
	return Draft{Body: body, Payload: bytes.TrimSpace(payload.Bytes())}
}

// Activity reads e's payload. It reports false if that is withheld, erased or no
// JSON object. An event that never had a payload has an empty Activity.
func (e Event) Activity() (Activity, bool) {
	var a Activity
	var object map[string]json.RawMessage
	if e.Payload.State != Present || json.Unmarshal(e.Payload.Bytes, &object) != nil || object == nil {
		return a, e.Payload.State == Absent
	}
	for name, text := range a.members() {
		var raw []byte
		if value, found := object[name]; found {
			// A script may well number its items.
			if json.Unmarshal(value, text) != nil {
				*text = string(value)
			}
		} else if value, found := object[name+bytesSuffix]; found && json.Unmarshal(value, &raw) == nil {
			*text = string(raw)
		}
	}
	return a, true
}
