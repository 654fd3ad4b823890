package report

import (
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/verify"
)

type keyDetails struct {
	Pinned  string         `json:"pinned_key"`
	Revoked bool           `json:"revoked,omitempty"`
	Anchor  uint64         `json:"anchor_size,omitempty"`
	Custody verify.Custody `json:"key_custody"`
	TPM     *tpm           `json:"tpm,omitempty"`
}

type tpm struct {
	Root  string             `json:"root,omitempty"`
	PCRs  map[int]event.Hash `json:"pcrs"`
	Bound bool               `json:"bound_to_pcrs"`
}

func (r *Report) signature(result *verify.Result) {
	r.Pinned, r.Revoked = result.Pinned, result.Revoked
	// A key's name is left out where it only repeats the origin.
	key, pinned := strings.TrimPrefix(result.Key, result.Origin+"+"), strings.TrimPrefix(result.Pinned, result.Origin+"+")
	events := output.Count(result.Size, "event")
	switch {
	case result.Revoked:
		r.proved("The log %s had %s. The signature of the key %s counts for nothing, since the trust file revokes %s.", result.Origin, events, key, pinned)
	case key != pinned:
		r.proved("The log %s had %s when the key %s signed it. The trusted key %s handed the log down to that key.", result.Origin, events, key, pinned)
		r.unproved("That no earlier key was stolen to make that handover. If one was, revoke it in the trust file.")
	default:
		r.proved("The log %s had %s when the trusted key %s signed it.", result.Origin, events, key)
	}
	if result.Anchor != nil {
		r.Anchor = result.Anchor.Size
		r.proved("The anchor's trusted checkpoint of %s begins with them.", output.Count(r.Anchor, "event"))
	}
}

func (r *Report) custody(result *verify.Result) {
	r.Custody = result.Custody
	t := result.TPM
	if t == nil {
		r.unproved("That the key cannot be copied. Custody: software key.")
		return
	}
	r.TPM = &tpm{Root: t.Root, PCRs: t.PCRs, Bound: t.Bound}
	switch {
	case result.Custody == verify.TPMProved:
		r.proved("Custody: TPM proved. The key was made in a TPM endorsed by %s, and cannot leave it.", t.Root)
		if t.Bound {
			r.proved("The key is bound to %s, and signs only under the quoted values.", output.Count(len(t.PCRs), "PCR"))
		}
		r.unproved("That the quoted PCR values are those of good software, or that the key was not misused on its machine.")
	case t.Root != "":
		r.unproved("That the key is in a TPM. Custody: TPM claimed. The endorsement certificate leads to %s, and nothing ties the key to it until tpm-challenge is answered.", t.Root)
	default:
		r.unproved("That the key is in a TPM. Custody: TPM claimed. The trust file pins no tpm-root, so software could have made the attestation.")
	}
}
