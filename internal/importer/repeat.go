package importer

import (
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/internal/provider"
)

// seen remembers what a source has said, so that what it says again counts once.
type seen map[group]struct{}

// again reports whether these values came together before, and remembers them.
func (s seen) again(values ...any) bool {
	key := groupNamed(fmt.Sprintf("%x", values))
	_, known := s[key]
	s[key] = struct{}{}
	return known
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
