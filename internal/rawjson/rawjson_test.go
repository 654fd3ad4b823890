package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func parse(t *testing.T, text string) Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func TestLayoutDoesNotChangeTheDigest(t *testing.T) {
	for _, pair := range [][2]string{
		{`{"a":1,"b":[true,null]}`, "{ \"b\" : [ true,\r\n null ], \"a\": 1 }"},
		{`"é😀/"`, `"\u00e9\ud83d\ude00\/"`},
		{`"\ud800"`, "\"\xed\xa0\x80\""},
		{`[100, 0, 0.5]`, `[1e2, -0.0, 50E-2]`},
	} {
		if parse(t, pair[0]).Digest() != parse(t, pair[1]).Digest() {
			t.Errorf("%s and %s differ", pair[0], pair[1])
		}
	}
}

func TestDifferentContentHasDifferentDigests(t *testing.T) {
	seen := map[Digest]string{}
	for _, text := range []string{
		`1`, `"1"`, `-1`, `10`, `0.1`, `[1]`, `[[1]]`, `[]`, `{}`, `[[]]`, `""`, `null`, `"null"`, `true`, `NaN`, `Infinity`, `-Infinity`,
		`[1,2]`, `[2,1]`, `[[1],2]`, `[1,[2]]`, `{"a":1,"a":2}`, `{"a":2,"a":1}`, `{"a":2}`, `["a",2]`,
		`"\ud800"`, `"\ud801"`, `"\ufffd"`, "\"\xff\"", "\"\xfe\"", `1e999999999999`, `1e999999999998`,
		`340282366920938463463374607431768211455`, `340282366920938463463374607431768211454`,
	} {
		digest := parse(t, text).Digest()
		if other, taken := seen[digest]; taken {
			t.Errorf("%s and %s are taken for the same", text, other)
		}
		seen[digest] = text
	}
}

func TestNestingLimitAllowsExactlyItsDepth(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	parse(t, nested(MaxDepth))
	if _, err := Parse([]byte(nested(MaxDepth + 1))); err == nil || !strings.Contains(err.Error(), "nesting limit") {
		t.Errorf("got %v", err)
	}
}

func TestSyntaxErrorsHaveAPlace(t *testing.T) {
	text := "{\n  \"a\": [1,\n  2 3]}"
	source := NewSource(strings.NewReader(text), int64(len(text)))
	var failure error
	for _, failure = range source.Whole().Values() {
		t.Log(failure)
	}
	syntax, ok := errors.AsType[*SyntaxError](failure)
	if !ok {
		t.Fatalf("got %v", failure)
	}
	if line, column := source.Place(syntax.Offset); line != 3 || column != 5 || syntax.Problem != `expected "," or "]", found "3"` {
		t.Errorf("line %d, column %d: %v", line, column, syntax)
	}
}

func TestValuesThatCrossWindowsAreReadWhole(t *testing.T) {
	var want []string
	for size := windowSize - 8; size < windowSize+8; size++ {
		want = append(want, `{"k":"`+strings.Repeat(`\n`, size/2)+strings.Repeat("x", size%2)+`","n":-12.5e3}`)
	}
	text := "[" + strings.Join(want, ",") + "]"
	var got []string
	for array, err := range NewSource(strings.NewReader(text), int64(len(text))).Whole().Values() {
		if err != nil {
			t.Fatal(err)
		}
		for element := range array.Elements() {
			if n := element.Get("n").Bytes(); string(n) != "-12.5e3" {
				t.Errorf("n is %q", n)
			}
			got = append(got, string(element.Bytes()))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d elements that differ from the %d written", len(got), len(want))
	}
}

func TestAFailedReadIsReported(t *testing.T) {
	source := NewSource(strings.NewReader("[1]"), 100)
	for range source.Whole().Values() {
		t.Error("a value came from a source that cannot be read")
	}
	if source.Err() == nil {
		t.Error("no error")
	}
}

// FuzzParse compares the scanner with encoding/json, apart from what it tolerates on purpose.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5e-3,"\ud83d\ude00"],"b":null}`, `"\ud800\u0041"`, `[1,]`, `01`, `-`, `tru`, `"\x"`, `{"a" 1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Parse(data)
		tolerated := bytes.ContainsFunc(data, func(r rune) bool { return r < ' ' || r == 'N' || r == 'I' })
		if valid := json.Valid(data); valid != (err == nil) && len(data) < MaxDepth && (valid || !tolerated) {
			t.Fatalf("encoding/json says %t, and Parse says %v", valid, err)
		}
		if err != nil {
			return
		}
		var text string
		if v.IsString() && utf8.ValidString(v.Text()) && utf8.Valid(data) && json.Unmarshal(data, &text) == nil && text != v.Text() {
			t.Fatalf("the text is %q, not %q", v.Text(), text)
		}
		var indented bytes.Buffer
		if digest := v.Digest(); json.Indent(&indented, data, "", " ") == nil && parse(t, indented.String()).Digest() != digest {
			t.Fatal("indenting changed the digest")
		}
	})
}
