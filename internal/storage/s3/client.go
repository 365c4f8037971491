package s3

import (
	"context"
	"errors"
	"path"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/mr2/mr2/internal/storage"
)

const attempts = 6

// clients has one for each bucket, since a request must be signed for its bucket's region.
type clients struct {
	configured func() (*s3.Client, error)
	byBucket   sync.Map
}

func newClients() *clients { return &clients{configured: sync.OnceValues(connect)} }

func connect() (*s3.Client, error) {
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithDefaultRegion("us-east-1"), config.WithRetryMaxAttempts(attempts), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, err
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		if o.UsePathStyle = o.BaseEndpoint != nil; o.UsePathStyle {
			// Other stores seldom have a host for each bucket, or the newer checksums.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	}), nil
}

// Borrow has the job reach what is below dir by another library's client, if as can fill in a pointer to one.
func (s Store) Borrow(dir string, as func(any) bool) {
	var client *s3.Client
	if !as(&client) {
		return
	}
	s.scope.borrowed.Store(path.Join(storage.SplitObject(dir)), s3.New(client.Options(), func(o *s3.Options) {
		o.RetryMaxAttempts, o.Logger = attempts, logging.Nop{}
		if o.BaseEndpoint != nil {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	}))
}

func (o object) client() (*s3.Client, error) {
	for dir := path.Join(*o.bucket, *o.key); dir != path.Dir(dir); dir = path.Dir(dir) {
		if borrowed, ok := o.scope.borrowed.Load(dir); ok {
			return borrowed.(*s3.Client), nil
		}
	}
	if known, ok := o.clients.byBucket.Load(*o.bucket); ok {
		return known.(*s3.Client), nil
	}
	client, err := o.clients.configured()
	if err != nil {
		return nil, err
	}
	ctx, cancel := o.requestContext()
	defer cancel()
	// Every answer names the region, also a redirection or a refusal.
	var answer *awshttp.ResponseError
	if _, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: o.bucket}); errors.As(err, &answer) && answer.HTTPStatusCode() != 0 {
		if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); region != "" {
			client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
		}
	} else if err != nil {
		return nil, err
	}
	o.clients.byBucket.Store(*o.bucket, client)
	return client, nil
}

// withMD5 gives other stores than Amazon's the checksum that all of them take, where a request must have one.
func withMD5(o *s3.Options) {
	if o.BaseEndpoint != nil {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			_, err := stack.Initialize.Remove("AWSChecksum:SetupInputContext")
			return errors.Join(err, smithyhttp.AddContentChecksumMiddleware(stack))
		})
	}
}
