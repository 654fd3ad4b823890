package interop

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const s3Key, s3Secret = "docket", "docket-test-secret"

// seaweed is a SeaweedFS with an S3 gateway, on loopback.
type seaweed struct {
	*minio.Client
	endpoint, credentials string
}

func startSeaweed(t testing.TB) seaweed {
	dir := must(os.MkdirTemp("", "weed-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := seaweed{credentials: filepath.Join(dir, "credentials")}
	identities := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, s3Key, s3Secret)
	for name, text := range map[string]string{"s3.json": identities, "credentials": "[default]\naws_access_key_id = " + s3Key + "\naws_secret_access_key = " + s3Secret} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := strings.Fields(`server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=100
		-volume.minFreeSpace=10MiB -dir=. -s3 -s3.config=s3.json -s3.port.iceberg=0 -filer.localSocket=filer.sock -s3.localSocket=s3.sock`)
	var held []net.Listener
	for _, flag := range strings.Fields("s3.port s3.port.grpc master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc") {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		held, args = append(held, listener), append(args, fmt.Sprintf("-%s=%d", flag, listener.Addr().(*net.TCPAddr).Port))
	}
	for _, listener := range held {
		listener.Close()
	}
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	weed := exec.Command("weed", args...)
	weed.Dir, weed.Stdout, weed.Stderr = dir, log, log
	if err := weed.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = weed.Process.Kill(), weed.Wait() })
	s.endpoint = "http://" + held[0].Addr().String()
	s.Client = must(minio.New(held[0].Addr().String(), &minio.Options{Creds: credentials.NewStaticV4(s3Key, s3Secret, ""), Region: "us-east-1", MaxRetries: 1}))
	// A new server takes a first write, and then holds later ones for some seconds until it may grow its volumes.
	for served, deadline := 0, time.Now().Add(2*time.Minute); ; time.Sleep(200 * time.Millisecond) {
		_ = s.MakeBucket(t.Context(), "plain", minio.MakeBucketOptions{})
		_, err := s.PutObject(t.Context(), "plain", fmt.Sprint("ready-", time.Now().UnixNano()), strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		if err == nil {
			served++
		}
		if served == 10 {
			return s
		}
		if time.Now().After(deadline) {
			t.Fatalf("%v\n%s", err, must(os.ReadFile(log.Name())))
		}
	}
}

// line returns an endpoint in front of the server, which drops every connection while cut.
func (s seaweed) line(t *testing.T) (endpoint string, cut *atomic.Bool) {
	cut = new(atomic.Bool)
	return s.behind(t, func(http.ResponseWriter, *http.Request) bool {
		if cut.Load() {
			panic(http.ErrAbortHandler)
		}
		return false
	}), cut
}

// behind returns an endpoint that passes on to the server the requests that intercept does not answer.
func (s seaweed) behind(t *testing.T, intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.endpoint)))
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// versions returns every version of every object below a prefix.
func (s seaweed) versions(bucket, prefix string) (all []minio.ObjectInfo) {
	for object := range s.ListObjectsIter(context.Background(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true}) {
		if !must(object, object.Err).IsDeleteMarker {
			all = append(all, object)
		}
	}
	return all
}
