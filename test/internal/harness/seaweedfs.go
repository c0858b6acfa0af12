package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/ikada-io/ikada/internal/testutil/testport"
)

// seaweedFSVersion is the release of the S3 server that tests and the benchmark run.
const seaweedFSVersion = "4.18"

// These are the bucket of an S3Server, and its keys.
const (
	S3Bucket          = "archive"
	S3AccessKeyID     = "AKIDOFTHEHARNESS"
	S3SecretAccessKey = "secret-of-the-harness"
)

// S3Server is a SeaweedFS process on loopback, with one bucket.
type S3Server struct {
	// Addr is that of the S3 port.
	Addr string

	dir   string
	ports []testport.Block
	run   *process
}

func seaweedFSBinary() (string, error) {
	dir, err := Cached("seaweedfs-"+seaweedFSVersion, func(dir string) error {
		return runToEnd(Command(context.Background(), "micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(dir, "env"),
			"--override-channels", "--channel", "conda-forge", "seaweedfs="+seaweedFSVersion))
	})
	if err != nil {
		return "", fmt.Errorf("installing SeaweedFS from conda-forge (needs micromamba): %w", err)
	}
	return filepath.Join(dir, "env", "bin", "weed"), nil
}

// StartS3 installs SeaweedFS once per machine, and runs it with its files in a new directory in parent. The caller must Close it.
func StartS3(ctx context.Context, parent string) (_ *S3Server, err error) {
	binary, err := seaweedFSBinary()
	if err != nil {
		return nil, err
	}
	s := new(S3Server)
	if s.dir, err = os.MkdirTemp(parent, "seaweedfs-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	argv := []string{
		"env", "AWS_ACCESS_KEY_ID=" + S3AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + S3SecretAccessKey,
		binary, "-logtostderr", "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3", "-s3.port.iceberg=0",
		"-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.preStopSeconds=0",
	}
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		ports, err := testport.Reserve()
		if err != nil {
			return nil, err
		}
		s.ports, s.Addr = append(s.ports, ports), ports.Addr(0)
		argv = append(argv, "-"+service+".port="+portOf(ports.Addr(0)), "-"+service+".port.grpc="+portOf(ports.Addr(1)))
	}
	if s.run, err = startProcess(argv, filepath.Join(s.dir, "log")); err != nil {
		return nil, err
	}
	return s, s.createBucket(ctx)
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // The addresses of a Block have one.
	return port
}

// S3Client returns a plain client for an S3Server, or for a proxy before one. It repeats no request.
func S3Client(address string, transport http.RoundTripper) (*minio.Client, error) {
	return minio.New(address, &minio.Options{
		Creds: credentials.NewStaticV4(S3AccessKeyID, S3SecretAccessKey, ""), Region: "us-east-1", Transport: transport, MaxRetries: 1,
	})
}

// createBucket waits until the server is ready.
func (s *S3Server) createBucket(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	client, err := S3Client(s.Addr, directHTTP.Transport)
	if err != nil {
		return err
	}
	defer directHTTP.CloseIdleConnections()
	for made := false; ; {
		if !made {
			err = client.MakeBucket(ctx, S3Bucket, minio.MakeBucketOptions{})
			made = err == nil
		}
		if made {
			if err = awaitVolumes(ctx, client); err == nil {
				return nil
			}
		}
		select {
		case <-s.run.exited:
			return errors.New("SeaweedFS ended before it was ready")
		case <-ctx.Done():
			return fmt.Errorf("SeaweedFS is not ready: %w\n%s", err, lastLines(s.run.output(), reportedLines))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// awaitVolumes writes more than the first volume takes at once. The server adds the others only after ten seconds.
func awaitVolumes(ctx context.Context, client *minio.Client) error {
	const key, size = "first", 24 << 20
	options := minio.PutObjectOptions{DisableMultipart: true, DisableContentSha256: true}
	if _, err := client.PutObject(ctx, S3Bucket, key, bytes.NewReader(make([]byte, size)), size, options); err != nil {
		return err
	}
	return client.RemoveObject(ctx, S3Bucket, key, minio.RemoveObjectOptions{})
}

// RunS3 is StartS3 for a test, at whose end the server is closed.
func RunS3(t testing.TB) *S3Server {
	t.Helper()
	s, err := StartS3(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (*S3Server) String() string { return "SeaweedFS" }

// Endpoint is the server's address, as a URL.
func (s *S3Server) Endpoint() string { return "http://" + s.Addr }

// URL returns the URL of a store in the bucket.
func (s *S3Server) URL(prefix string) string { return "s3://" + S3Bucket + "/" + prefix }

// Settings returns the settings of a broker whose store has the given prefix, all but the file with its key.
func (s *S3Server) Settings(prefix string) map[string]string {
	return map[string]string{
		"cluster.remote.url": s.URL(prefix), "cluster.remote.endpoint": s.Endpoint(),
		"cluster.remote.access.key.id": S3AccessKeyID, "cluster.remote.secret.access.key": S3SecretAccessKey,
	}
}

// Usage reads the server's figures from /proc, so it works on Linux only.
func (s *S3Server) Usage() (Usage, error) { return usageOf(s, s.run.cmd.Process.Pid) }

// Close kills the server and removes its files. It fails if the server had ended by itself.
func (s *S3Server) Close() error {
	var errs []error
	if s.run != nil && s.run.cmd.Process != nil {
		errs = append(errs, s.run.killServer("SeaweedFS"))
	}
	for _, ports := range s.ports {
		for i := range 2 { // The server makes a Unix socket for most of its ports, at a place that cannot be chosen.
			sockets, _ := filepath.Glob("/tmp/seaweedfs-*-" + portOf(ports.Addr(i)) + ".sock")
			for _, socket := range sockets {
				errs = append(errs, os.Remove(socket))
			}
		}
		errs = append(errs, ports.Release())
	}
	return errors.Join(append(errs, os.RemoveAll(s.dir))...)
}
