package objects

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func TestRequestsGoToTheEndpointAndAreSignedForItsRegion(t *testing.T) {
	for _, c := range []struct{ bucket, endpoint, given, host, region string }{
		{"logs", "s3.eu-west-1.amazonaws.com", "", "logs.s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"logs", "S3.EU-West-1.amazonaws.com:443", "eu-west-1", "logs.s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"logs", "s3.dualstack.eu-west-1.amazonaws.com", "", "logs.s3.dualstack.eu-west-1.amazonaws.com", "eu-west-1"},
		{"logs", "s3-eu-west-1.amazonaws.com", "", "logs.s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"logs", "s3.amazonaws.com", "", "logs.s3.us-east-1.amazonaws.com", "us-east-1"},
		{"logs", "s3.amazonaws.com", "ap-south-1", "logs.s3.ap-south-1.amazonaws.com", "ap-south-1"},
		{"logs", "s3-fips.us-gov-west-1.amazonaws.com", "", "logs.s3-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"},
		{"logs", "s3.cn-north-1.amazonaws.com.cn", "", "logs.s3.cn-north-1.amazonaws.com.cn", "cn-north-1"},
		{"logs", "s3.eusc-de-east-1.amazonaws.eu", "", "s3.eusc-de-east-1.amazonaws.eu", "eusc-de-east-1"},
		{"logs", "bucket.vpce-1a.s3.sa-east-1.vpce.amazonaws.com", "", "logs.bucket.vpce-1a.s3.sa-east-1.vpce.amazonaws.com", "sa-east-1"},
		{"logs", "s3-accelerate.amazonaws.com", "eu-west-1", "logs.s3-accelerate.amazonaws.com", "eu-west-1"},
		{"logs", "s3.xx-new-9.amazonaws.com", "", "logs.s3.xx-new-9.amazonaws.com", "xx-new-9"},
		{"my.logs", "s3.eu-west-1.amazonaws.com", "", "s3.eu-west-1.amazonaws.com", "eu-west-1"},
		{"my.logs", "s3.dualstack.eu-west-1.amazonaws.com", "", "s3.dualstack.eu-west-1.amazonaws.com", "eu-west-1"},
		{"logs", "s3-proxy.eu-west-1.elb.amazonaws.com", "", "s3-proxy.eu-west-1.elb.amazonaws.com", "us-east-1"},
		{"logs", "store.test:9000", "garage", "store.test:9000", "garage"},
	} {
		var host, authorization string
		access := offline(t, "https://"+c.endpoint, func(_ http.ResponseWriter, r *http.Request) {
			host, authorization = r.URL.Host, r.Header.Get("Authorization")
		})
		access.Region = c.given
		err := opened(t, "s3://"+c.bucket, access).Create(t.Context(), "a", nil)
		if err != nil || host != c.host || !strings.Contains(authorization, "/"+c.region+"/s3/") {
			t.Errorf("%v: it goes to %s with %q: %v", c, host, authorization, err)
		}
	}
}

func TestNothingIsSentToAnotherRegionThanTheEndpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		access := offline(t, "https://s3.xx-new-9.amazonaws.com", func(_ http.ResponseWriter, r *http.Request) { t.Error(r.URL) })
		wantSaid(t, opened(t, "s3://my.logs", access).Create(t.Context(), "a", nil), "a dot in its name")
		access.Region = "eu-west-1"
		_, err := Open("s3://logs", access)
		wantSaid(t, err, "the endpoint is in the region xx-new-9")
		access.Endpoint, access.Region = "https://s3.amazonaws.com", "example.com/"
		_, err = Open("s3://logs", access)
		wantSaid(t, err, "not a region of AWS")
	})
}

func TestAWriteThatMeetsAnotherIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for then, want := range map[int]error{http.StatusOK: nil, http.StatusPreconditionFailed: ErrExists} {
			conflicts := 3
			store := opened(t, "s3://bucket", offline(t, "http://store.test", func(w http.ResponseWriter, r *http.Request) {
				if conflicts--; conflicts >= 0 || r.Header.Get("If-None-Match") != "*" {
					fail(w, http.StatusConflict, "ConditionalRequestConflict")
				} else {
					w.WriteHeader(then)
				}
			}))
			if err := store.Create(t.Context(), "a", []byte("x")); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			conflicts = 1000
			if err := store.Create(t.Context(), "a", []byte("x")); err == nil || errors.Is(err, ErrExists) {
				t.Errorf("a conflict that lasts gives %v", err)
			}
		}
	})
}

func TestARefusedWriteNamesItsCause(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, says string
	}{
		{http.StatusNotImplemented, "NotImplemented", "lacks conditional writes"},
		{http.StatusForbidden, "AccessDenied", "s3:PutObject"},
		{http.StatusMovedPermanently, "PermanentRedirect", `in the region "eu-west-2"`},
		{http.StatusBadRequest, "AuthorizationHeaderMalformed", `in the region "eu-west-2"`},
	} {
		store := opened(t, "s3://bucket", offline(t, "http://store.test", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
			fail(w, c.status, c.code)
		}))
		wantSaid(t, store.Create(t.Context(), "a", nil), c.says)
	}
}

// on returns a quirk that answers the requests of a method, or those with a query parameter.
func on(what string, status int, body string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != what && !r.URL.Query().Has(what) {
			return false
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	}
}

func TestAStoreIsErasableOnlyIfEveryVersionCanBeSeenAndDestroyed(t *testing.T) {
	const (
		denied   = "<Error><Code>AccessDenied</Code></Error>"
		missing  = "<Error><Code>NotImplemented</Code></Error>"
		empty    = "<ListVersionsResult></ListVersionsResult>"
		google   = "<ListBucketResult><Marker></Marker></ListBucketResult>"
		noLatest = "<ListVersionsResult><Version><Key>a/p/scratch</Key><VersionId>v1</VersionId></Version></ListVersionsResult>"
	)
	for name, c := range map[string]struct {
		service
		says string
	}{
		"plain":                    {},
		"versioned":                {service: service{versioned: true}},
		"no versions":              {service: service{quirk: on("versions", 501, missing)}},
		"no versions, none listed": {service: service{quirk: on("versions", 200, empty)}},
		"versions, no listing":     {service{versioned: true, quirk: on("versions", 501, missing)}, "does not list them"},
		"versions, none listed":    {service{versioned: true, quirk: on("versions", 200, empty)}, "does not list them"},
		"another form":             {service{quirk: on("versions", 200, google)}, "in the form that Amazon S3 does"},
		"may not list":             {service{quirk: on("versions", 403, denied)}, "s3:ListBucketVersions"},
		"may not delete":           {service{quirk: on("DELETE", 403, denied)}, "s3:DeleteObjectVersion"},
		"deletes in vain":          {service{versioned: true, quirk: on("DELETE", 204, "")}, "says it has deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			err := c.open(t).CheckErasable(t.Context(), "p/scratch")
			if wantSaid(t, err, c.says); err != nil && !errors.Is(err, ErrUnerasable) {
				t.Errorf("%v passes for a store that is away", err)
			}
			if left := c.objects["a/p/scratch"]; err == nil && len(left) > 0 {
				t.Errorf("it leaves %v", left)
			}
		})
	}
	s := service{versioned: true, quirk: on("versions", 200, noLatest)}
	wantSaid(t, s.open(t).Replace(t.Context(), "p/scratch", nil), "does not tell the current one")
	if len(s.objects["a/p/scratch"]) != 1 {
		t.Error("the only copy is gone")
	}
}

func TestEarlierVersionsAreFoundOrSaidToBeOutOfSight(t *testing.T) {
	s := service{versioned: true}
	store := s.open(t)
	s.objects = map[string][]string{"a/p/1": {"v1"}, "a/p/2": {"v2", "v3", "v4"}, "a/q/3": {"v5", "v6"}}
	if names, err := store.Superseded(t.Context(), "p"); err != nil || !slices.Equal(names, []string{"p/2"}) {
		t.Errorf("got %v, %v", names, err)
	}
	s.quirk = on("versions", 501, "")
	_, err := store.Superseded(t.Context(), "p")
	wantSaid(t, err, "does not list them")
}
