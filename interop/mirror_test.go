package interop

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

func (s seaweed) holds(t *testing.T, bucket, text string) bool {
	for _, version := range s.versions(bucket, "") {
		object := must(s.GetObject(t.Context(), bucket, version.Key, minio.GetObjectOptions{VersionID: version.VersionID}))
		if strings.Contains(string(must(io.ReadAll(object))), text) {
			return true
		}
	}
	return false
}

func (s seaweed) get(t *testing.T, bucket, key string) string {
	return string(must(io.ReadAll(must(s.GetObject(t.Context(), bucket, key, minio.GetObjectOptions{})))))
}

func (s seaweed) flags() string {
	return " --mirror-endpoint " + s.endpoint + " --mirror-credentials " + s.credentials
}

func messages(n, size int) ledger.Batch {
	var batch ledger.Batch
	for range n {
		batch.Events = append(batch.Events, event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: make([]byte, size)})
	}
	return batch
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestAMirrorInS3(t *testing.T) {
	need(t, "weed")
	t.Parallel()
	s3 := startSeaweed(t)

	t.Run("the whole folder is deleted", func(t *testing.T) {
		s := newShell(t)
		s.env = append(s.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
		const create = "docket init --key log.key --mirror s3://plain/lost --mirror-endpoint "
		s.exits(1, create+s3.endpoint, "lacks AWS_ACCESS_KEY_ID")
		s.env = append(s.env, "AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY="+s3Secret)
		s.run(create + s3.endpoint)
		s.run("docket import " + s.transcript("a", 600))
		s.write("trust", s.run("docket trust"))
		s.write("released", s.run("docket checkpoint"))
		check(t, os.RemoveAll(s.path("ledger")))
		s.run("docket restore s3://plain/lost --key log.key --from released"+s3.flags(), "can be written to")
		s.run("docket import " + s.transcript("b", 3))
		s.run("docket export --all --from released -o all")
		s.run("docket-verify --trust trust --from released all")
		s.run("docket check", "the same as the store")
	})

	t.Run("of two writers one stops", func(t *testing.T) {
		s := newShell(t)
		s.run("docket init --key log.key --mirror s3://plain/two" + s3.flags())
		old := must(ledger.Open(s.path("ledger"), ledger.Options{}))
		defer old.Close()
		run := must(old.Start(t.Context(), ledger.Opening{})).Run
		s.write("trust", must(old.TrustFile()))
		released, stopped := must(old.Checkpoint(t.Context())), make(chan error, 1)
		go func() {
			for ; ; time.Sleep(100 * time.Millisecond) {
				_, appendErr := old.Append(t.Context(), run, messages(1, 10))
				note, err := old.Checkpoint(t.Context())
				if err := errors.Join(appendErr, err); err != nil {
					stopped <- err
					return
				}
				released = note
			}
		}()
		s.run("docket restore s3://plain/two --dir standby --key log.key --take-over"+s3.flags(), "stopped for good")
		wantIs(t, <-stopped, ledger.ErrFenced)
		wantIs(t, old.Close(), ledger.ErrFenced)
		s.exits(1, "docket import "+s.transcript("a", 1), "another writer has taken the ledger over")
		s.write("released", string(released))
		s.run("docket export --dir standby --all --from released -o all")
		s.run("docket-verify --trust trust --from released all")
	})

	t.Run("the store is cut off", func(t *testing.T) {
		t.Parallel()
		endpoint, cut := s3.line(t)
		mirror := ledger.Mirror{To: "s3://plain/cut", Endpoint: endpoint, Credentials: s3.credentials, MaxLag: new(uint64(100))}
		l := must(ledger.Create(t.TempDir(), ledger.Setup{Mirror: &mirror}, ledger.Options{}))
		defer l.Close()
		cut.Store(true)
		run := must(l.Start(t.Context(), ledger.Opening{})).Run
		_, err := l.Checkpoint(t.Context())
		wantIs(t, err, ledger.ErrMirror)
		must(l.Append(t.Context(), run, messages(99, 100_000)))
		_, err = l.Append(t.Context(), run, messages(1, 10))
		wantIs(t, err, ledger.ErrLag)
		for cut.Store(false); l.Status().Mirrored < l.Status().Size || l.Status().MirrorFault != nil; {
			time.Sleep(10 * time.Millisecond)
		}
		must(l.Append(t.Context(), run, messages(200, 10)))
		must(l.Checkpoint(t.Context()))
		if checked := must(l.Check(t.Context())); checked.Err() != nil || checked.Mirrored != 301 {
			t.Fatalf("%+v", checked)
		}
	})

	t.Run("object lock and versions", func(t *testing.T) {
		s := newShell(t)
		check(t, s3.MakeBucket(t.Context(), "locked", minio.MakeBucketOptions{ObjectLocking: true}))
		check(t, s3.SetObjectLockConfig(t.Context(), "locked", new(minio.Compliance), new(uint(1)), new(minio.Days)))
		check(t, s3.MakeBucket(t.Context(), "versioned", minio.MakeBucketOptions{}))
		check(t, s3.EnableVersioning(t.Context(), "versioned"))
		s.exits(1, "docket init --mirror s3://locked/a"+s3.flags(), "nothing in it could be erased")
		places := "s3://locked/a --key log.key --mirror-payloads s3://versioned/a" + s3.flags()
		s.run("docket init --mirror " + places)
		s.run("docket import " + s.transcript("forget", 300) + " " + s.transcript("keep", 2))
		first := s3.versions("locked", "a/steps/")[0]
		if s3.RemoveObject(t.Context(), "locked", first.Key, minio.RemoveObjectOptions{VersionID: first.VersionID}) == nil {
			t.Fatal("the server does not enforce the lock")
		}
		if !s3.holds(t, "versioned", "forget") || s3.holds(t, "locked", "forget") {
			t.Fatal("the payloads are not in their own bucket alone")
		}
		s.run("docket erase 1 --reason asked")
		if s3.holds(t, "versioned", "forget") || !s3.holds(t, "versioned", "keep1") {
			t.Fatal("a version has what was erased, or none has what was not")
		}
		s.exits(1, "docket restore s3://locked/a --dir new"+s3.flags(), "--mirror-payloads")
		s.run("docket restore --dir new --take-over " + places)
		s.run("docket check --dir new", "the same as the store")
	})

	t.Run("what was erased is out of sight and not gone", func(t *testing.T) {
		s := newShell(t)
		check(t, s3.MakeBucket(t.Context(), "hidden", minio.MakeBucketOptions{}))
		check(t, s3.EnableVersioning(t.Context(), "hidden"))
		s.run("docket init --mirror s3://hidden/a" + s3.flags())
		s.run("docket import " + s.transcript("forget", 3) + " " + s.transcript("keep", 2))
		var key, before string
		for _, version := range s3.versions("hidden", "a/payloads/") {
			if content := s3.get(t, "hidden", version.Key); strings.Contains(content, "forget") {
				key, before = version.Key, content
			}
		}
		s.run("docket erase 1 --reason asked")
		put := func(key, content string) {
			must(s3.PutObject(t.Context(), "hidden", key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{}))
		}
		// Another writer's upload for the same step has the same name but for its id.
		after, stray := s3.get(t, "hidden", key), key[:strings.LastIndex(key, "-")+1]+strings.Repeat("0", len(key)-strings.LastIndex(key, "-")-1)
		for _, c := range []struct {
			says  string
			leave func()
		}{
			{"an earlier version", func() { put(key, before); put(key, after) }},
			{"which no step names", func() { put(stray, before) }},
			{"which no step names", func() {
				put(stray, before)
				check(t, s3.RemoveObject(t.Context(), "hidden", stray, minio.RemoveObjectOptions{}))
			}},
		} {
			c.leave()
			s.exits(1, "docket check", "what was erased of run 1", c.says)
			s.run("docket erase 1 --reason again")
			s.run("docket check", "the same as the store")
			if s3.holds(t, "hidden", "forget") || !s3.holds(t, "hidden", "keep1") {
				t.Fatal("a version has what was erased, or none has what was not")
			}
		}
	})

	t.Run("it loses files under its writer", func(t *testing.T) {
		s := newShell(t)
		check(t, s3.MakeBucket(t.Context(), "losing", minio.MakeBucketOptions{}))
		check(t, s3.EnableVersioning(t.Context(), "losing"))
		s.run("docket init --key log.key --mirror s3://losing/a" + s3.flags())
		module := fmt.Sprintf("modules/%x.wasm", sha256.Sum256([]byte("wasm")))
		check(t, os.Mkdir(s.path("ledger/modules"), 0o700))
		s.write("ledger/"+module, "wasm")
		l := must(ledger.Open(s.path("ledger"), ledger.Options{}))
		defer l.Close()
		step := func(text string) (uint64, error) {
			said := event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte(text)}
			run := must(l.Start(t.Context(), ledger.Opening{Events: []event.Draft{said}})).Run
			note, err := l.Checkpoint(t.Context())
			s.write("released", string(note))
			return run, err
		}
		keys := func() (keys []string) {
			for object := range s3.ListObjectsIter(t.Context(), "losing", minio.ListObjectsOptions{Recursive: true}) {
				check(t, object.Err)
				keys = append(keys, object.Key)
			}
			return keys
		}
		keepOnly := func(kept []string) {
			for _, key := range keys() {
				if !slices.Contains(kept, key) {
					check(t, s3.RemoveObject(t.Context(), "losing", key, minio.RemoveObjectOptions{}))
				}
			}
		}
		must(step("a"))
		before := keys()
		for range 3 {
			must(step("b"))
		}
		run := must(step("forget"))
		// The end goes, and with it a step and a file from the middle.
		keepOnly(slices.DeleteFunc(before, func(key string) bool {
			return strings.HasSuffix(key, "steps/000000000000/0001") || strings.HasPrefix(key, "a/envelopes/") || strings.HasSuffix(key, ".wasm")
		}))
		must(step("c"))
		s.run("docket restore s3://losing/a --dir new --from released"+s3.flags(), "With 1 module")
		must(l.Erase(t.Context(), ledger.Erasure{Run: run, Reason: "asked"}))
		if check(t, must(l.Check(t.Context())).Err()); s3.holds(t, "losing", "forget") {
			t.Fatal("a version has what was erased")
		}
		keepOnly(nil)
		_, err := step("d")
		wantIs(t, err, ledger.ErrMirror)
	})

	t.Run("the rights to erase are missing", func(t *testing.T) {
		s := newShell(t)
		var denied atomic.Bool
		endpoint := s3.behind(t, func(w http.ResponseWriter, r *http.Request) bool {
			deny := denied.Load() && r.Method == http.MethodDelete
			if deny {
				w.WriteHeader(http.StatusForbidden)
			}
			return deny
		})
		check(t, s3.MakeBucket(t.Context(), "rights", minio.MakeBucketOptions{}))
		check(t, s3.EnableVersioning(t.Context(), "rights"))
		create := "docket init --mirror s3://rights/a --mirror-endpoint " + endpoint + " --mirror-credentials " + s3.credentials
		denied.Store(true)
		s.exits(1, create, "nothing in it could be erased", "s3:DeleteObjectVersion")
		denied.Store(false)
		s.run(create)
		s.run("docket import " + s.transcript("forget", 3))
		denied.Store(true)
		s.exits(1, "docket erase 1 --reason asked", "s3:DeleteObjectVersion")
		s.exits(1, "docket check")
		denied.Store(false)
		s.run("docket erase 1 --reason again")
		if s.run("docket check"); s3.holds(t, "rights", "forget") {
			t.Fatal("a version has what was erased")
		}
	})

	t.Run("the credentials are a role's", func(t *testing.T) {
		s := newShell(t)
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "pod" {
				fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":"2100-01-01T00:00:00Z"}`, s3Key, s3Secret)
			}
		}))
		defer agent.Close()
		s.env = append(s.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
		s.write("token", "pod")
		place := "s3://plain/role --key log.key --mirror-endpoint " + s3.endpoint +
			" --mirror-role container --mirror-role-token-file token --mirror-role-endpoint " + agent.URL + "/v1/credentials"
		s.run("docket init --mirror " + place)
		s.run("docket import " + s.transcript("a", 3))
		s.run("docket restore --dir new --take-over " + place)
		s.run("docket check --dir new", "the same as the store")
	})
}

// BenchmarkMirror measures what a mirror costs. Give it a fixed -benchtime, such as 200x.
func BenchmarkMirror(b *testing.B) {
	s3, made := startSeaweed(b), 0
	dispatch := ledger.Batch{Events: []event.Draft{{Body: event.Dispatch{Call: 2, Attempt: 1}}}}
	for _, place := range []string{"none", "folder", "s3"} {
		for _, work := range []struct {
			name    string
			batch   ledger.Batch
			receipt bool
		}{{"batches", messages(1000, 400), false}, {"receipt", messages(1, 400), true}, {"dispatch", dispatch, false}} {
			b.Run(place+"/"+work.name, func(b *testing.B) {
				made++
				mirror := &ledger.Mirror{To: fmt.Sprint("s3://plain/", made), Mode: ledger.MirrorDispatch, Endpoint: s3.endpoint, Credentials: s3.credentials}
				switch place {
				case "none":
					mirror = nil
				case "folder":
					mirror.To = b.TempDir()
				}
				l := must(ledger.Create(b.TempDir(), ledger.Setup{Mirror: mirror}, ledger.Options{}))
				defer l.Close()
				run, began := must(l.Start(b.Context(), ledger.Opening{})).Run, time.Now()
				for b.Loop() {
					if appended := must(l.Append(b.Context(), run, work.batch)); work.receipt {
						must(l.Receipt(b.Context(), run, appended.Seq))
					}
				}
				must(l.Checkpoint(b.Context()))
				events := float64(l.Status().Size)
				if b.ReportMetric(events/time.Since(began).Seconds(), "events/s"); mirror == nil {
					return
				}
				began = time.Now()
				must(ledger.RestoreMirror(b.Context(), b.TempDir(), ledger.MirrorRestore{Mirror: *mirror}, ledger.Options{}))
				if b.ReportMetric(events/time.Since(began).Seconds(), "restored/s"); place != "s3" {
					return
				}
				objects, size := s3.versions("plain", fmt.Sprint(made, "/")), int64(0)
				for _, object := range objects {
					size += object.Size
				}
				b.ReportMetric(float64(len(objects))/events, "objects/event")
				b.ReportMetric(float64(size)/events, "B/event")
			})
		}
	}
}
