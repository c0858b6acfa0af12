// Package containers tests the Dockerfile's images and the Helm chart without a container engine. It lays out each
// image as the Dockerfile says, and runs it as processes in namespaces of their own. The tests have the build tag
// containers, and need root on Debian: see `make test-containers`.
package containers
