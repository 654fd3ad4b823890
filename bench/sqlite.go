package main

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3"
)

const sqliteSchema = `
CREATE TABLE events (position INTEGER PRIMARY KEY, run INTEGER, seq INTEGER, key TEXT, hash BLOB, payload BLOB);
CREATE UNIQUE INDEX by_run ON events (run, seq);
CREATE UNIQUE INDEX by_key ON events (run, key);`

// sqliteLog is a hash chain in a table, with Docket's two indexes and as much cache. One goroutine commits whatever has queued.
type sqliteLog struct {
	db             *sql.DB
	insert, events *sql.Stmt
	queue          chan sqliteAppend
	stopped        chan struct{}
	head           [sha256.Size]byte
}

type sqliteAppend struct {
	entry
	done chan error
}

func newSQLite(dir string) (*sqliteLog, error) {
	db, err := sql.Open("sqlite3", filepath.Join(dir, "log.db")+"?_journal_mode=WAL&_synchronous=FULL&_cache_size=-65536&_mutex=no")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	s := &sqliteLog{db: db, queue: make(chan sqliteAppend, lanes), stopped: make(chan struct{})}
	if _, err = db.Exec(sqliteSchema); err == nil {
		s.insert, err = db.Prepare(`INSERT INTO events (run, seq, key, hash, payload) VALUES (?, ?, ?, ?, ?)`)
	}
	if err == nil {
		s.events, err = db.Prepare(`SELECT seq, hash, payload FROM events WHERE run = ? ORDER BY seq`)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	go s.commitGroups()
	return s, nil
}

func (s *sqliteLog) append(e entry) error {
	done := make(chan error, 1)
	s.queue <- sqliteAppend{e, done}
	return <-done
}

func (s *sqliteLog) commitGroups() {
	defer close(s.stopped)
	for first := range s.queue {
		group, err := s.commit(first)
		for _, member := range group {
			member.done <- err
		}
	}
}

// commit also takes in what arrives while it inserts.
func (s *sqliteLog) commit(first sqliteAppend) ([]sqliteAppend, error) {
	group := []sqliteAppend{first}
	tx, err := s.db.Begin()
	if err != nil {
		return group, err
	}
	insert := tx.Stmt(s.insert)
	for i := 0; i < len(group); i++ {
		e := group[i].entry
		s.head = sha256.Sum256(append(s.head[:], e.payload()...))
		if _, err := insert.Exec(e.run(), e.seq(), e.key(), s.head[:], e.payload()); err != nil {
			return group, errors.Join(err, tx.Rollback())
		}
		for len(s.queue) > 0 {
			group = append(group, <-s.queue)
		}
	}
	return group, tx.Commit()
}

// replay reads the rows of the entry's run, and checks nothing.
func (s *sqliteLog) replay(e entry) error {
	rows, err := s.events.Query(e.run())
	if err != nil {
		return err
	}
	defer rows.Close()
	count := 0
	for ; rows.Next(); count++ {
		var seq int
		var hash, payload sql.RawBytes
		if err := rows.Scan(&seq, &hash, &payload); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil || count == runLength {
		return err
	}
	return fmt.Errorf("run %d has %d rows", e.run(), count)
}

func (s *sqliteLog) Close() error {
	close(s.queue)
	<-s.stopped
	return s.db.Close()
}
