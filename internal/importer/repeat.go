package importer

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// seen remembers what a source has said, so that what it says again counts once.
type seen map[group]struct{}

// again reports whether these values came together before, and remembers them.
func (s seen) again(values ...any) bool {
	key := groupNamed(string(appendKey(make([]byte, 0, 256), values)))
	_, known := s[key]
	s[key] = struct{}{}
	return known
}

// appendKey spares the usual values the cost of formatting, since each line of a session has several keys.
func appendKey(key []byte, values []any) []byte {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			key = append(binary.AppendUvarint(append(key, 's'), uint64(len(value))), value...)
		case rawjson.Digest:
			key = append(append(key, 'd'), value[:]...)
		case []any:
			key = append(appendKey(append(key, '['), value), ']')
		default:
			key = fmt.Appendf(key, "(%x)", value)
		}
	}
	return key
}

// newIn returns a revised message without what its earlier forms had.
func (s seen) newIn(m provider.Message) provider.Message {
	if m.ID != "" && m.Role != "" && s.again("message", m.ID) {
		m.Role = ""
	}
	if m.ID != "" && m.Usage != nil && s.again("usage", m.ID) {
		m.Usage = nil
	}
	m.Parts = slices.DeleteFunc(slices.Clone(m.Parts), func(p provider.Part) bool {
		if p.Kind != provider.CallPart && p.Kind != provider.ResultPart {
			return false
		}
		if p.Call.ID != "" {
			return s.again(p.Kind, p.Call.ID)
		}
		// Equal calls within one form of a message are several calls.
		return s.again(p.Kind, m.ID, p.Raw.Digest()) && m.Role == ""
	})
	return m
}
