package objects

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// maxCredentials bounds a file or an answer that holds credentials.
const maxCredentials = 1 << 16

// credentialsError says that a request was not sent, for lack of credentials.
type credentialsError struct{ error }

// keys are read for each request, so that they can be renewed under a running ledger. The client's own
// providers are not used: they go on to other files, programs and hosts, or send requests unsigned.
type keys struct{ Access }

func (keys) IsExpired() bool { return true }

func (k keys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k keys) Retrieve() (credentials.Value, error) {
	lookUp, place := os.Getenv, "the environment"
	if k.Credentials != "" {
		settings, err := k.readFile()
		if err != nil {
			return credentials.Value{}, credentialsError{fmt.Errorf("the credentials in %s: %w", k.Credentials, err)}
		}
		lookUp, place = func(name string) string { return settings[name] }, k.Credentials
	}
	value := credentials.Value{
		AccessKeyID: lookUp("AWS_ACCESS_KEY_ID"), SecretAccessKey: lookUp("AWS_SECRET_ACCESS_KEY"),
		SessionToken: lookUp("AWS_SESSION_TOKEN"), SignerType: credentials.SignatureV4,
	}
	if value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return credentials.Value{}, credentialsError{fmt.Errorf("%s lacks AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY", place)}
	}
	return value, nil
}

// readFile takes lines of NAME=VALUE in either case, and so also an AWS credentials file with one profile.
func (k keys) readFile() (map[string]string, error) {
	text, err := k.readText(k.Credentials)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, "=")
		if name = strings.ToUpper(strings.TrimSpace(name)); !strings.HasPrefix(name, "AWS_") {
			continue
		}
		if _, repeated := settings[name]; repeated {
			return nil, errors.New("a name comes twice; the file takes one profile")
		}
		settings[name] = strings.TrimSpace(value)
	}
	return settings, nil
}

func (a Access) readText(path string) (string, error) {
	file, err := a.Files.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxCredentials))
	return string(text), err
}
