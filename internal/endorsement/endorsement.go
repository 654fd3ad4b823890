// Package endorsement has the TCG's templates, from which a TPM makes its endorsement keys.
package endorsement

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"errors"

	"github.com/google/go-tpm/tpm2"
)

// The policies of the templates of the high range, which the EK Credential Profile calls PolicyB.
const (
	policySHA256 = "\xca\x3d\x0a\x99\xa2\xb9\x39\x06\xf7\xa3\x34\x24\x14\xef\xcf\xb3" +
		"\xa3\x85\xd4\x4c\xd1\xfd\x45\x90\x89\xd1\x9b\x50\x71\xc0\xb7\xa0"
	policySHA384 = "\xb2\x6e\x7d\x28\xd1\x1a\x50\xbc\x53\xd8\x82\xbc\xf5\xfd\x3a\x1a\x07\x41\x48\xbb\x35\xd3\xb4\xe4" +
		"\xcb\x1c\x0a\xd9\xbd\xe4\x19\xca\xcb\x47\xba\x09\x69\x96\x46\x15\x0f\x9f\xc0\x00\xf3\xf8\x0e\x12"
)

// Templates returns the default templates for a key of that kind. They agree on how a secret is wrapped for it.
func Templates(public crypto.PublicKey) ([]tpm2.TPMTPublic, error) {
	switch key := public.(type) {
	case *rsa.PublicKey:
		switch bits := key.N.BitLen(); {
		case key.E != 65537:
		case bits == 2048:
			return []tpm2.TPMTPublic{tpm2.RSAEKTemplate, highRSA(2048, tpm2.TPMAlgSHA256)}, nil
		case bits == 3072:
			return []tpm2.TPMTPublic{highRSA(3072, tpm2.TPMAlgSHA384)}, nil
		}
	case *ecdsa.PublicKey:
		switch key.Curve {
		case elliptic.P256():
			return []tpm2.TPMTPublic{tpm2.ECCEKTemplate, highECC(tpm2.TPMECCNistP256, tpm2.TPMAlgSHA256)}, nil
		case elliptic.P384():
			return []tpm2.TPMTPublic{highECC(tpm2.TPMECCNistP384, tpm2.TPMAlgSHA384)}, nil
		}
	}
	return nil, errors.New("the endorsement key is not RSA-2048, RSA-3072, P-256 or P-384")
}

// high returns what the templates of the high range share.
func high(kind tpm2.TPMIAlgPublic, hash tpm2.TPMIAlgHash) (tpm2.TPMTPublic, tpm2.TPMTSymDefObject) {
	policy, bits := policySHA256, tpm2.TPMKeyBits(128)
	if hash == tpm2.TPMAlgSHA384 {
		policy, bits = policySHA384, 256
	}
	area := tpm2.TPMTPublic{
		Type: kind, NameAlg: hash, ObjectAttributes: tpm2.RSAEKTemplate.ObjectAttributes,
		AuthPolicy: tpm2.TPM2BDigest{Buffer: []byte(policy)},
	}
	area.ObjectAttributes.UserWithAuth = true
	return area, tpm2.TPMTSymDefObject{
		Algorithm: tpm2.TPMAlgAES,
		KeyBits:   tpm2.NewTPMUSymKeyBits(tpm2.TPMAlgAES, bits), Mode: tpm2.NewTPMUSymMode(tpm2.TPMAlgAES, tpm2.TPMAlgCFB),
	}
}

func highRSA(bits tpm2.TPMKeyBits, hash tpm2.TPMIAlgHash) tpm2.TPMTPublic {
	area, cipher := high(tpm2.TPMAlgRSA, hash)
	area.Parameters = tpm2.NewTPMUPublicParms(tpm2.TPMAlgRSA, &tpm2.TPMSRSAParms{Symmetric: cipher, KeyBits: bits})
	return WithUnique(area, nil, nil)
}

func highECC(curve tpm2.TPMECCCurve, hash tpm2.TPMIAlgHash) tpm2.TPMTPublic {
	area, cipher := high(tpm2.TPMAlgECC, hash)
	area.Parameters = tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{Symmetric: cipher, CurveID: curve})
	return WithUnique(area, nil, nil)
}

// WithUnique returns a template with the modulus x, or with the point at x and y.
func WithUnique(area tpm2.TPMTPublic, x, y []byte) tpm2.TPMTPublic {
	if area.Type == tpm2.TPMAlgRSA {
		area.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: x})
	} else {
		area.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
			X: tpm2.TPM2BECCParameter{Buffer: x}, Y: tpm2.TPM2BECCParameter{Buffer: y},
		})
	}
	return area
}

// Area returns the public area of an endorsement key, as far as the wrapping of a secret depends on it.
func Area(public crypto.PublicKey) (tpm2.TPMTPublic, error) {
	templates, err := Templates(public)
	if err != nil {
		return tpm2.TPMTPublic{}, err
	}
	var x, y []byte
	switch key := public.(type) {
	case *rsa.PublicKey:
		x = key.N.Bytes()
	case *ecdsa.PublicKey:
		point, err := key.Bytes()
		if err != nil {
			return tpm2.TPMTPublic{}, err
		}
		x, y = point[1:1+len(point)/2], point[1+len(point)/2:]
	}
	return WithUnique(templates[0], x, y), nil
}
