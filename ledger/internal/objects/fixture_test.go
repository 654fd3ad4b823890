package objects

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// answering is a transport that dials nothing, whatever host a request names.
type answering http.HandlerFunc

func (a answering) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
	if request.Body == nil {
		request.Body = http.NoBody
	}
	a(recorder, request)
	return recorder.Result(), nil
}

func fail(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
}

func writeFile(t *testing.T, files vfs.FS, name, text string) {
	file, err := files.Create(name, vfs.WriteCategoryUnspecified)
	if err == nil {
		_, err = file.Write([]byte(text))
	}
	if err != nil || file.Close() != nil {
		t.Fatal(err)
	}
}

// offline returns settings with dummy keys, under which every request goes to the handler.
func offline(t *testing.T, endpoint string, handler http.HandlerFunc) Access {
	files := vfs.NewMem()
	writeFile(t, files, "keys", "AWS_ACCESS_KEY_ID=own\nAWS_SECRET_ACCESS_KEY=dummy\n")
	return Access{Files: files, Endpoint: endpoint, Credentials: "keys", transport: answering(handler)}
}

func opened(t *testing.T, address string, access Access) Store {
	t.Helper()
	store, err := Open(address, access)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// wantSaid expects no error if says is empty.
func wantSaid(t *testing.T, err error, says string) {
	t.Helper()
	if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
		t.Errorf("got the error %v, want %q", err, says)
	}
}

// service is a bucket in memory. Its quirk may answer a request in its place.
type service struct {
	versioned bool
	quirk     func(w http.ResponseWriter, r *http.Request) (answered bool)
	objects   map[string][]string // the ids of each key's versions, oldest first
	made      int
}

func (s *service) open(t *testing.T) Store {
	s.objects = map[string][]string{}
	return opened(t, "s3://bucket/a", offline(t, "http://store.test", s.serve))
}

func (s *service) serve(w http.ResponseWriter, r *http.Request) {
	key, query := strings.TrimPrefix(r.URL.Path, "/bucket/"), r.URL.Query()
	_, _ = io.Copy(io.Discard, r.Body)
	switch ids := s.objects[key]; {
	case s.quirk != nil && s.quirk(w, r):
	case query.Has("object-lock"):
		fail(w, http.StatusNotFound, "ObjectLockConfigurationNotFoundError")
	case key == "":
		s.list(w, query.Get("prefix"), query.Has("versions"))
	case r.Method == http.MethodPut && s.versioned:
		s.made++
		s.objects[key] = append(ids, fmt.Sprint("v", s.made))
	case r.Method == http.MethodPut:
		s.objects[key] = []string{"null"}
	case r.Method == http.MethodDelete:
		s.objects[key] = slices.DeleteFunc(ids, func(id string) bool { return !s.versioned || id == query.Get("versionId") })
		w.WriteHeader(http.StatusNoContent)
	case len(ids) == 0:
		fail(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("X-Amz-Version-Id", ids[len(ids)-1])
	}
}

func (s *service) list(w io.Writer, prefix string, versions bool) {
	fmt.Fprint(w, "<Result>")
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		for i, id := range s.objects[key] {
			switch latest := i == len(s.objects[key])-1; {
			case !strings.HasPrefix(key, prefix):
			case versions:
				fmt.Fprintf(w, "<Version><Key>%s</Key><VersionId>%s</VersionId><IsLatest>%t</IsLatest></Version>", key, id, latest)
			case latest:
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
		}
	}
	fmt.Fprint(w, "</Result>")
}
