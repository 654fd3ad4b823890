package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// A request gets this long, and a second more for each slowestRate bytes.
const (
	patience    = 10 * time.Second
	slowestRate = 256 << 10
)

const (
	// A write that meets another of the same name is repeated after a pause, which doubles from the first to the last.
	firstConflictPause = 25 * time.Millisecond
	lastConflictPause  = 800 * time.Millisecond
	// Without the second right, AWS says of a missing object that access is denied.
	rightsToRead = "s3:GetObject and s3:ListBucket"
)

type bucket struct {
	client       minio.Core
	name, prefix string
}

func openBucket(address string, access Access) (Store, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(address, scheme), "/")
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("the bucket's name: %w", err)
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	client, err := newClient(name, access)
	if err != nil {
		return nil, err
	}
	return &bucket{client: minio.Core{Client: client}, name: name, prefix: prefix}, nil
}

func within(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, patience+time.Duration(size/slowestRate)*time.Second)
}

func (b *bucket) Prepare(context.Context, ...string) error { return nil }

func (b *bucket) Create(ctx context.Context, name string, content []byte) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	err := b.put(ctx, name, content, options)
	switch {
	case statusOf(err) == http.StatusPreconditionFailed:
		return ErrExists
	case notImplemented(err):
		return fmt.Errorf("%w (%.200w)", ErrUnconditional, err)
	}
	return err
}

// put is one request, so that it is atomic and leaves no parts behind. Object lock demands the MD5.
func (b *bucket) put(ctx context.Context, name string, content []byte, options minio.PutObjectOptions) error {
	options.DisableMultipart, options.SendContentMd5, options.DisableContentSha256 = true, true, true
	for pause := firstConflictPause; ; pause *= 2 {
		limited, cancel := within(ctx, len(content))
		_, err := b.client.Client.PutObject(limited, b.name, b.prefix+name, bytes.NewReader(content), int64(len(content)), options)
		// A conflict does not say who has won, and the client does not retry it.
		if cancel(); statusOf(err) != http.StatusConflict || pause > lastConflictPause {
			return explain(err, "s3:PutObject")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// statusOf returns the HTTP status of the store's answer, or zero.
func statusOf(err error) int { return minio.ToErrorResponse(err).StatusCode }

// isCutOff reports whether an answer ended early or never came.
func isCutOff(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, context.Canceled) || errors.Is(err, io.ErrUnexpectedEOF)
}

// explain adds what the store's own message leaves out: the rights that the request takes, or the bucket's region.
func explain(err error, rights string) error {
	answer := minio.ToErrorResponse(err)
	misplaced := answer.StatusCode == http.StatusMovedPermanently || answer.Code == minio.AuthorizationHeaderMalformed
	switch {
	case misplaced && answer.Region != "":
		return fmt.Errorf("the bucket is in the region %.40q, which the endpoint or the region must name (%w)", answer.Region, err)
	case answer.Code == minio.AccessDenied:
		return refuse("the store denies a request that takes %s (%w)", rights, err)
	}
	return err
}

func (b *bucket) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(patience, cancel)
	defer deadline.Stop()
	body, info, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	switch {
	case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		return nil, ErrMissing
	case err != nil && !deadline.Stop():
		return nil, fmt.Errorf("no answer within %v", patience)
	case err != nil:
		return nil, explain(err, rightsToRead)
	}
	defer body.Close()
	deadline.Reset(patience + time.Duration(min(info.Size, int64(limit))/slowestRate)*time.Second)
	return readWhole(body, info.Size, limit)
}

func (b *bucket) Exists(ctx context.Context, name string) (bool, error) {
	ctx, cancel := within(ctx, 0)
	defer cancel()
	_, err := b.client.StatObject(ctx, b.name, b.prefix+name, minio.StatObjectOptions{})
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, explain(err, rightsToRead)
}

func (b *bucket) List(ctx context.Context, folder, after string) iter.Seq2[string, error] {
	options := minio.ListObjectsOptions{Prefix: b.prefix + folder + "/"}
	if after != "" {
		options.StartAfter = b.prefix + after
	}
	return func(yield func(string, error) bool) {
		for object, err := range b.list(ctx, options) {
			if !yield(strings.TrimPrefix(object.Key, b.prefix), explain(err, "s3:ListBucket")) {
				return
			}
		}
	}
}

// list ends with the first error.
func (b *bucket) list(ctx context.Context, options minio.ListObjectsOptions) iter.Seq2[minio.ObjectInfo, error] {
	options.Recursive = true
	return func(yield func(minio.ObjectInfo, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		deadline := time.AfterFunc(patience, cancel)
		defer deadline.Stop()
		for object := range b.client.ListObjectsIter(ctx, b.name, options) {
			if deadline.Stop(); !yield(object, object.Err) || object.Err != nil {
				return
			}
			deadline.Reset(patience)
		}
		// A listing that its context ends does not say so.
		if err := ctx.Err(); err != nil {
			yield(minio.ObjectInfo{}, fmt.Errorf("the listing was cut short: %w", err))
		}
	}
}
