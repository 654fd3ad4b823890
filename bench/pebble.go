package main

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// bareLog writes one synced key for each event, and proves nothing. It is the limit for one writer.
type bareLog struct{ *pebble.DB }

func newBare(dir string) (bareLog, error) {
	db, err := pebble.Open(dir, &pebble.Options{MemTableSize: 16 << 20, FormatMajorVersion: pebble.FormatNewest, Logger: quiet{pebble.DefaultLogger}})
	return bareLog{db}, err
}

func (b bareLog) append(e entry) error {
	return b.Set(binary.BigEndian.AppendUint64(nil, uint64(e)), e.payload(), pebble.Sync)
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}
