package importer

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// item is a JSON value or, with a problem, a stretch of the file that cannot be used.
type item struct {
	rawjson.Value
	problem *problem
}

// problem is what is wrong at one place in a file.
type problem struct {
	offset int64
	text   string
}

func (p *problem) Error() string { return p.text }

func unusable(v rawjson.Value, text string) item { return item{v, &problem{v.Start, text}} }

func syntaxProblem(err error) *problem {
	if syntax, ok := errors.AsType[*rawjson.SyntaxError](err); ok {
		return &problem{syntax.Offset, syntax.Problem}
	}
	return nil
}

func firstSyntaxProblem(text rawjson.Value) *problem {
	for _, err := range text.Values() {
		if err != nil {
			return syntaxProblem(err)
		}
	}
	return nil
}

// fewValues is how many of a file's values are remembered, so that one large document is checked once.
const fewValues = 8

// topLevel returns the file's values. A file that is not JSON throughout is read
// as JSON Lines with broken lines, unless it is one broken document.
func topLevel(ctx context.Context, text rawjson.Value) (iter.Seq[item], *problem) {
	var few []item
	for value, err := range text.Values() {
		if err != nil || ctx.Err() != nil {
			return brokenLines(ctx, text, syntaxProblem(err))
		}
		if len(few) <= fewValues {
			few = append(few, item{Value: value})
		}
	}
	if len(few) <= fewValues {
		return slices.Values(few), nil
	}
	return func(yield func(item) bool) { yieldValues(text, yield) }, nil
}

func brokenLines(ctx context.Context, text rawjson.Value, first *problem) (iter.Seq[item], *problem) {
	if !isLines(ctx, text) {
		return nil, first
	}
	return func(yield func(item) bool) {
		for line := range text.Lines() {
			line = withoutMark(line)
			if broken := firstSyntaxProblem(line); broken != nil {
				if !yield(item{line, broken}) {
					return
				}
			} else if !yieldValues(line, yield) {
				return
			}
		}
	}, nil
}

func yieldValues(text rawjson.Value, yield func(item) bool) bool {
	for value, err := range text.Values() {
		if err != nil || !yield(item{Value: value}) {
			return false
		}
	}
	return true
}

// withoutMark drops the byte-order mark that joining files leaves at the start of a line.
func withoutMark(line rawjson.Value) rawjson.Value {
	if line.Size() >= 3 && string(line.Slice(0, 3).Bytes()) == "\xef\xbb\xbf" {
		return line.Slice(3, line.Size())
	}
	return line
}

// isLines weighs whole lines against pieces of a larger document. Some lines of
// a pretty-printed document are JSON by themselves, and must not pass for its content.
func isLines(ctx context.Context, text rawjson.Value) bool {
	whole, pieces := 0, 0
	for line := range text.Lines() {
		if ctx.Err() != nil {
			return false
		}
		line = withoutMark(line)
		const glimpse = 16
		start := line.Slice(0, min(glimpse, line.Size())).Bytes()
		end := bytes.TrimSpace(line.Slice(max(line.Size()-glimpse, 0), line.Size()).Bytes())
		valid := firstSyntaxProblem(line) == nil
		switch {
		case valid && endsWithAny(end, "}]"):
			whole++
		case valid:
		case endsWithAny(end, ",[{"), len(start) > 0 && endsWithAny(start[:1], " \t]}"):
			pieces++
		}
	}
	return whole > 0 && whole >= pieces
}

func endsWithAny(text []byte, set string) bool {
	return len(text) > 0 && bytes.ContainsAny(text[len(text)-1:], set)
}
