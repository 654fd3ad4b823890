package provider

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// object is a JSON object whose members have been found once, since every format in turn asks for some.
type object struct {
	rawjson.Value
	// kind is its member "type".
	kind    string
	members []member
	// crowded says that it has too many members to remember.
	crowded bool
}

type member struct {
	name  string
	value rawjson.Value
}

const maxMembers = 256

func objectOf(v rawjson.Value) object {
	o := object{Value: v, members: make([]member, 0, 8)}
	for key, value := range v.Members() {
		if o.crowded = len(o.members) == maxMembers; o.crowded {
			break
		}
		o.members = append(o.members, member{key.ShortText(), value})
	}
	o.kind = o.word("type")
	return o
}

// member returns the last member of that name, even if it is null.
func (o object) member(name string) rawjson.Value {
	if o.crowded {
		return o.Get(name)
	}
	for i := len(o.members) - 1; i >= 0; i-- {
		if o.members[i].name == name {
			return o.members[i].value
		}
	}
	return rawjson.Value{}
}

// get returns the first of these members that is there and not null.
func (o object) get(names ...string) rawjson.Value {
	for _, name := range names {
		if v := o.member(name); v.Exists() {
			return v
		}
	}
	return rawjson.Value{}
}

func (o object) word(names ...string) string { return o.get(names...).ShortText() }

func (o object) part(kind Kind, content rawjson.Value) Part {
	return Part{Kind: kind, Type: o.kind, Raw: o.Value, Content: content}
}

func (o object) call(call Call) Part {
	return Part{Kind: CallPart, Type: o.kind, Raw: o.Value, Call: call}
}

func (o object) result(of Call, content rawjson.Value, status event.Status) Part {
	p := Part{Kind: ResultPart, Type: o.kind, Raw: o.Value, Content: content, Call: of, Status: status}
	if p.Declined = saysDeclined(content); p.Declined && status == event.StatusOK {
		p.Status = event.StatusInferred
	}
	return p
}

// only returns an object with these members alone.
func (o object) only(names ...string) rawjson.Value {
	var text []byte
	for _, name := range names {
		if v := o.get(name); v.Exists() {
			text = rawjson.AppendMember(text, EncodeJSON(name), v.Bytes())
		}
	}
	v, _ := rawjson.Parse(text)
	return v
}

// firstOf returns the first element of an array.
func firstOf(array rawjson.Value) rawjson.Value {
	for element := range array.Elements() {
		return element
	}
	return rawjson.Value{}
}

// isFilled reports whether v is a string, an array or an object that is not empty.
func isFilled(v rawjson.Value) bool {
	for range v.Members() {
		return true
	}
	return firstOf(v).IsValue() || v.TextStart(8) != ""
}
