package rawjson

import "bytes"

// walker goes through the children of an array or object in memory. The scanner has checked them, so it does not.
type walker struct {
	parent                       Value
	keyStart, keyEnd, start, end int
}

func (v Value) walk() walker { return walker{parent: v, end: 1} }

func (w *walker) next() bool {
	data := w.parent.data
	if w.start = skipSeparators(data, w.end); w.start >= len(data)-1 {
		return false
	}
	if w.parent.IsObject() {
		w.keyStart, w.keyEnd = w.start, skipString(data, w.start)
		w.start = skipSeparators(data, w.keyEnd)
	}
	w.end = skipValue(data, w.start)
	return true
}

func (w *walker) key() Value {
	if !w.parent.IsObject() {
		return Value{}
	}
	return w.child(w.keyStart, w.keyEnd)
}

func (w *walker) value() Value { return w.child(w.start, w.end) }

func (w *walker) child(start, end int) Value {
	p := &w.parent
	return Value{Start: p.Start + int64(start), End: p.Start + int64(end), source: p.source, data: p.data[start:end:end], first: p.data[start]}
}

var (
	isSpace     = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}
	isSeparator = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}
	isStructure = [256]bool{'"': true, '[': true, ']': true, '{': true, '}': true}
)

func skipSpace(data []byte, at int) int {
	for at < len(data) && isSpace[data[at]] {
		at++
	}
	return at
}

func skipSeparators(data []byte, at int) int {
	for at < len(data) && isSeparator[data[at]] {
		at++
	}
	return at
}

// skipString returns the end of the string that starts at data[at]: a quote after an even number of backslashes.
func skipString(data []byte, at int) int {
	for {
		distance := bytes.IndexByte(data[at+1:], '"')
		if distance < 0 {
			return len(data)
		}
		at += 1 + distance
		backslashes := 0
		for data[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

func skipValue(data []byte, at int) int {
	if !isStructure[data[at]] {
		for at < len(data) && !isSeparator[data[at]] && !isStructure[data[at]] {
			at++
		}
		return at
	}
	for depth := 0; at < len(data); {
		switch data[at] {
		case '"':
			at = skipString(data, at)
		case '[', '{':
			at, depth = at+1, depth+1
		default:
			at, depth = at+1, depth-1
		}
		if depth == 0 {
			break
		}
		for at < len(data) && !isStructure[data[at]] {
			at++
		}
	}
	return at
}
