package objects

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const defaultRegion = "us-east-1"

// awsHost finds the region in a host of Amazon's S3 or STS: plain, dual-stack, FIPS, PrivateLink, or with the older hyphen.
var awsHost = regexp.MustCompile(
	`(?:^|\.)(?:s3|sts)[a-z0-9-]*?(?:\.dualstack)?[.-]((?:[a-z]{2}|eusc)(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.[a-z.]+$`)

func regionIn(host string) string {
	if match := awsHost.FindStringSubmatch(host); match != nil {
		return match[1]
	}
	return ""
}

// parseEndpoint takes a scheme and a host, and nothing else.
func parseEndpoint(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return nil, false
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}, strings.TrimSuffix(text, "/") == u.Scheme+"://"+u.Host
}

// locate returns the host that requests go to, and the region that they are signed for.
func locate(endpoint *url.URL, given string) (host, region string, _ error) {
	name := endpoint.Hostname()
	if region = regionIn(name); region != "" && given != "" && region != given {
		return "", "", fmt.Errorf("the endpoint is in the region %s, and the region is given as %.40q", region, given)
	}
	switch region = cmp.Or(region, given, defaultRegion); name {
	case "s3.amazonaws.com", "s3-external-1.amazonaws.com", "s3-" + region + ".amazonaws.com":
		// These older names do not reach every region.
		if host = "s3." + region + ".amazonaws.com"; strings.HasPrefix(region, "cn-") {
			host += ".cn"
		}
		if regionIn(host) != region {
			return "", "", fmt.Errorf("%.40q is not a region of AWS", region)
		}
		return host, region, nil
	}
	return endpoint.Host, region, nil
}

// newClient returns a client that talks to the endpoint's host, or to the bucket's name below it, and to no other.
func newClient(bucket string, access Access) (*minio.Client, error) {
	endpoint, ok := parseEndpoint(access.Endpoint)
	if !ok {
		return nil, errors.New("an s3:// address needs an endpoint of the form https://HOST[:PORT], and there is no default")
	}
	host, region, err := locate(endpoint, access.Region)
	if err != nil {
		return nil, err
	}
	provider, err := access.provider(region)
	if err != nil {
		return nil, err
	}
	transport, err := access.transportFor(endpoint.Scheme, http.ProxyFromEnvironment)
	if err != nil {
		return nil, err
	}
	client, err := minio.New(host, &minio.Options{
		Creds: credentials.New(provider), Secure: endpoint.Scheme == "https", MaxRetries: 3,
		Transport: oneHost{(&url.URL{Host: host}).Hostname(), transport},
		Region:    region, // with a region, the client asks nobody for the bucket's
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint: %w", err)
	}
	// For AWS the client takes a dual-stack host from a table of its own, and us-east-1 for a region that the table
	// lacks. Only its setting for acceleration fixes the host, and that refuses a bucket with a dot in its name.
	client.SetS3EnableDualstack(strings.Contains(host, ".dualstack."))
	if !strings.Contains(bucket, ".") {
		client.SetS3TransferAccelerate(host)
	}
	return client, nil
}

func (a Access) transportFor(scheme string, proxy func(*http.Request) (*url.URL, error)) (http.RoundTripper, error) {
	if a.transport != nil {
		return a.transport, nil
	}
	transport, err := minio.DefaultTransport(scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.Proxy, transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = proxy, patience, 64
	return transport, nil
}

// oneHost keeps payloads from going to a host that nobody named.
type oneHost struct {
	name string
	next http.RoundTripper
}

func (h oneHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if to := request.URL.Hostname(); to != h.name && !strings.HasSuffix(to, "."+h.name) {
		return nil, fmt.Errorf("the S3 client cannot reach %s for a bucket with a dot in its name", h.name)
	}
	return h.next.RoundTrip(request)
}
