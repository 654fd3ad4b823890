package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Role says where temporary credentials come from. See ledger.MirrorRole.
type Role struct {
	From, Endpoint, ARN, TokenFile string
}

const (
	fromInstance    = "instance"
	fromContainer   = "container"
	fromWebIdentity = "web-identity"
	fromKeys        = "keys"
)

func (r Role) check(hasKeyFile bool) error {
	asksSTS := r.From == fromWebIdentity || r.From == fromKeys
	if !asksSTS && r.From != fromInstance && r.From != fromContainer {
		return fmt.Errorf("a role is from instance, container, web-identity or keys, and not from %.40q", r.From)
	}
	base := r.Endpoint
	if u, err := url.Parse(base); err == nil && r.From == fromContainer {
		base = strings.TrimSuffix(base, u.EscapedPath())
	}
	switch _, ok := parseEndpoint(base); {
	case !ok:
		return errors.New("a role needs an endpoint of the form https://HOST[:PORT], and there is no default")
	case asksSTS && r.ARN == "":
		return fmt.Errorf("a role from %s needs an arn", r.From)
	case !asksSTS && r.ARN != "":
		return fmt.Errorf("a role from %s takes no arn", r.From)
	case r.From == fromWebIdentity && r.TokenFile == "":
		return errors.New("a role from web-identity needs a token_file")
	case r.TokenFile != "" && (r.From == fromInstance || r.From == fromKeys):
		return fmt.Errorf("a role from %s takes no token_file", r.From)
	case hasKeyFile && r.From != fromKeys:
		return fmt.Errorf("a role from %s takes no file of credentials", r.From)
	}
	return nil
}

// provider returns the one source of credentials that the settings name.
func (a Access) provider(region string) (credentials.Provider, error) {
	if a.Role == (Role{}) {
		return keys{a}, nil
	}
	if err := a.Role.check(a.Credentials != ""); err != nil {
		return nil, err
	}
	proxy := http.ProxyFromEnvironment
	if a.Role.From == fromInstance || a.Role.From == fromContainer {
		proxy = nil // it would see the credentials, or answer with those of its own machine
	}
	scheme, _, _ := strings.Cut(a.Role.Endpoint, ":")
	transport, err := a.transportFor(scheme, proxy)
	if err != nil {
		return nil, err
	}
	return &roleKeys{Access: a, region: region, client: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// roleKeys are fetched again before they expire. The client's provider for instances and containers
// is not used, because the environment decides whom that asks.
type roleKeys struct {
	credentials.Expiry
	Access
	region string
	client *http.Client
}

func (k *roleKeys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k *roleKeys) Retrieve() (credentials.Value, error) {
	ctx, cancel := within(context.Background(), 0)
	defer cancel()
	value, err := k.fetch(ctx)
	if err == nil && (value.AccessKeyID == "" || value.SecretAccessKey == "") {
		err = errors.New("its answer has none")
	}
	if err != nil {
		return credentials.Value{}, credentialsError{fmt.Errorf("the role's credentials from %s: %.300w", k.Role.Endpoint, err)}
	}
	k.SetExpiration(value.Expiration, credentials.DefaultExpiryWindow)
	return value, nil
}

func (k *roleKeys) fetch(ctx context.Context) (value credentials.Value, err error) {
	var token string
	if k.Role.TokenFile != "" {
		// It is read each time, since Kubernetes renews it in place.
		if token, err = k.readText(k.Role.TokenFile); err != nil {
			return value, err
		}
		token = strings.TrimSpace(token)
	}
	endpoint, sts := strings.TrimSuffix(k.Role.Endpoint, "/"), &credentials.CredContext{Client: k.client, Context: ctx}
	switch k.Role.From {
	case fromInstance:
		return k.askInstance(ctx, endpoint)
	case fromContainer:
		return k.askContainer(ctx, endpoint, token)
	case fromWebIdentity:
		identity := credentials.STSWebIdentity{STSEndpoint: endpoint, RoleARN: k.Role.ARN}
		identity.GetWebIDTokenExpiry = func() (*credentials.WebIdentityToken, error) {
			return &credentials.WebIdentityToken{Token: token}, nil
		}
		return identity.RetrieveWithCredContext(sts)
	}
	own, err := keys{k.Access}.Retrieve()
	if err != nil {
		return value, err
	}
	assume := credentials.STSAssumeRole{STSEndpoint: endpoint, Options: credentials.STSAssumeRoleOptions{
		AccessKey: own.AccessKeyID, SecretKey: own.SecretAccessKey, SessionToken: own.SessionToken,
		RoleARN: k.Role.ARN, RoleSessionName: "docket", Location: cmp.Or(stsRegion(endpoint), k.region),
	}}
	return assume.RetrieveWithCredContext(sts)
}

// stsRegion returns the region of an STS endpoint of AWS, which need not be the bucket's.
func stsRegion(endpoint string) string {
	u, _ := parseEndpoint(endpoint) // it has been checked
	if u.Hostname() == "sts.amazonaws.com" {
		return defaultRegion
	}
	return regionIn(u.Hostname())
}

// askInstance speaks version 2 of EC2's metadata service, and never falls back to version 1.
func (k *roleKeys) askInstance(ctx context.Context, endpoint string) (value credentials.Value, _ error) {
	token, err := k.ask(ctx, http.MethodPut, endpoint+credentials.TokenPath, credentials.TokenRequestTTLHeader, "60")
	if err != nil {
		return value, err
	}
	roles := endpoint + credentials.DefaultIAMSecurityCredsPath
	name, err := k.ask(ctx, http.MethodGet, roles, credentials.TokenRequestHeader, token)
	if err != nil {
		return value, fmt.Errorf("the instance's role: %w", err)
	}
	answer, err := k.ask(ctx, http.MethodGet, roles+strings.TrimSpace(name), credentials.TokenRequestHeader, token)
	if err != nil {
		return value, err
	}
	return parseRoleKeys(answer)
}

func (k *roleKeys) askContainer(ctx context.Context, endpoint, token string) (value credentials.Value, _ error) {
	// ECS gives each task a path of its own. With a slash before it, it cannot change the host.
	if _, lacksPath := parseEndpoint(endpoint); lacksPath {
		endpoint += "/" + strings.TrimPrefix(os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), "/")
	}
	answer, err := k.ask(ctx, http.MethodGet, endpoint, "Authorization", token)
	if err != nil {
		return value, err
	}
	return parseRoleKeys(answer)
}

func (k *roleKeys) ask(ctx context.Context, method, address, header, value string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return "", withoutAddress(err)
	}
	if value != "" {
		request.Header.Set(header, value)
	}
	response, err := k.client.Do(request)
	if err != nil {
		return "", withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("it answers with the status %d", response.StatusCode)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxCredentials))
	return string(answer), err
}

// withoutAddress keeps a task's path out of logs, since whoever knows it can fetch the task's credentials.
func withoutAddress(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func parseRoleKeys(answer string) (credentials.Value, error) {
	var given struct {
		AccessKeyID, SecretAccessKey, Token string
		Expiration                          time.Time
	}
	if json.Unmarshal([]byte(answer), &given) != nil {
		return credentials.Value{}, errors.New("its answer is not credentials in JSON")
	}
	return credentials.Value{
		AccessKeyID: given.AccessKeyID, SecretAccessKey: given.SecretAccessKey, SessionToken: given.Token,
		Expiration: given.Expiration, SignerType: credentials.SignatureV4,
	}, nil
}
