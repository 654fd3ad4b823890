package ledger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"

	"github.com/docket-ledger/docket/event"
)

var opOwnerTag = define("owner-tag", reads, func(_ context.Context, v visit, owner string) (event.Hash, error) {
	return v.ownerTag(owner), nil
})

// OwnerTag returns what stands for an [Opening]'s Owner in the run's first envelope. It is a hash under the store's own
// key, which backups and mirrors carry and evidence does not. For no owner it is zero.
func (l *Ledger) OwnerTag(owner string) (event.Hash, error) {
	return opOwnerTag.call(context.Background(), l, owner)
}

func (l *local) ownerTag(owner string) event.Hash {
	if owner == "" {
		return event.Hash{}
	}
	mac := hmac.New(sha256.New, l.store.Secret())
	mac.Write(append([]byte{labelOwner}, owner...))
	return event.Hash(mac.Sum(nil))
}
