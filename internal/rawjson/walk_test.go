package rawjson

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// FuzzWalk holds that going through a value in memory finds what the checking scanner finds in the source.
func FuzzWalk(f *testing.F) {
	for _, seed := range []string{`{"a\\":"\\\"}","b" : [ 1 , {"c":[]} ,"]"],"":-1e3}`, `[ ]`, `[NaN,true,"",{}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		loaded, err := Parse(data)
		if err != nil || !loaded.IsArray() && !loaded.IsObject() {
			return
		}
		stored := loaded
		stored.source, stored.data = NewSource(bytes.NewReader(data), int64(len(data))), nil
		places := func(v Value) (all [][5]int64) {
			v.children(func(key, value Value) bool {
				all = append(all, [5]int64{key.Start, key.End, value.Start, value.End, int64(value.first)})
				return true
			})
			return all
		}
		if got, want := places(loaded), places(stored); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestLongPartsAreDigestedByContentToo(t *testing.T) {
	seen := map[Digest]bool{}
	for _, size := range []int{foldSize - 6, foldSize - 1, foldSize, foldSize + 1, 3 * foldSize} {
		for _, last := range []string{"x", "y"} {
			plain, escaped := `"`+strings.Repeat("a", size)+last+`"`, `"`+strings.Repeat(`\u0061`, size)+last+`"`
			ones, spelled := strings.Repeat("1,", size), strings.Repeat("1.0, ", size)
			for _, pair := range [][2]string{
				{plain, escaped},
				{"[" + ones + plain + "]", "[" + spelled + escaped + "]"},
				{"[" + plain + "," + ones + "1]", "[" + escaped + "," + spelled + "1]"},
				{"[[" + ones + "1]," + plain + "]", "[[" + spelled + "1]," + escaped + "]"},
				{`{"k":1,` + plain + `:2}`, `{` + escaped + `:2,"k":1}`},
			} {
				digest := parse(t, pair[0]).Digest()
				if digest != parse(t, pair[1]).Digest() || seen[digest] {
					t.Fatalf("size %d: %.20s is not known by its content", size, pair[0])
				}
				seen[digest] = true
			}
		}
	}
}

func TestUintReadsWholeNumbersExactly(t *testing.T) {
	for text, want := range map[string]uint64{`0`: 0, `"12"`: 12, `12.0`: 12, `0.0`: 0, `1.7775550537802747e18`: 1777555053780274700, `18446744073709551615`: 1<<64 - 1} {
		if got, ok := parse(t, text).Uint(); !ok || got != want {
			t.Errorf("%s is %d, %t", text, got, ok)
		}
	}
	for _, text := range []string{`-1`, `1.5`, `1e20`, `1e999999999999`, `"x"`, `""`, `null`, `true`, `[1]`, `NaN`} {
		if got, ok := parse(t, text).Uint(); ok || got != 0 {
			t.Errorf("%s is %d", text, got)
		}
	}
}

func TestPlacesAreFoundInAnyOrder(t *testing.T) {
	text := strings.Repeat("123456789\n", markSize/2)
	source := NewSource(strings.NewReader(text), int64(len(text)))
	for _, offset := range []int64{3 * markSize, 7, int64(len(text)), markSize, markSize - 1, 0} {
		if line, column := source.Place(offset); line != offset/10+1 || column != offset%10+1 {
			t.Errorf("offset %d is line %d, column %d", offset, line, column)
		}
	}
}
