use der::Encode;
use jiff::Timestamp;
use natron_api::{Inspection, Params, State, function};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::{Ctx, refuses_extras};

use super::authority::{Authority, Base};
use crate::listing::settled;
use crate::x509::document::*;
use crate::x509::key::extension_text;
use crate::x509::name;

/// A certificate in OpenSSL's terms.
pub(crate) fn describe(certificate: &Certificate, digest: Algorithm) -> Dict {
    let body = &certificate.body;
    let texts = body.extensions().iter().filter_map(|extension| extension_text(&extension.to_der().ok()?));
    // OpenSSL 3 labels a key's identifier only beside the issuer's name.
    let plain =
        |text: String| text.strip_prefix("keyid:").filter(|id| !id.contains('\n')).map_or(text.clone(), str::to_owned);
    let extensions: Dict = texts.map(|(name, text)| (name, plain(text))).collect();
    let found = dict! {
        "fingerprint" => colon_hex(&digest.digest(&certificate.der)),
        "subject" => Dict::from_iter(name::components(&body.subject)),
        "issuer" => Dict::from_iter(name::components(&body.issuer)),
        "serial_number" => serial_number(&body.serial),
        "not_before" => from_time(body.validity.not_before).as_second(),
        "not_after" => body.end().as_second(),
        "extensions" => &extensions,
    };
    if let Some(names) = extensions.get_str("subjectAltName") {
        let names = names.split(", ").filter_map(|name| name.strip_prefix("DNS:").or(name.strip_prefix("IP Address:")));
        found.insert("subject_alt_names", names.collect::<Vec<_>>());
    }
    found.insert("signature_algorithm", certificate.signature_name());
    found
}

/// Returns a certificate's names, dates, fingerprint and extensions.
#[function]
#[returns(Dict)]
pub(super) fn cert_info(
    ctx: &Ctx,
    /// A path, or the certificate itself.
    cert: Value,
    /// The fingerprint's hash.
    #[default("sha256")]
    digest: String,
) -> Result<Dict> {
    Ok(describe(&Certificate::load(ctx, &cert)?, digest.parse()?))
}

/// Returns the day on which a certificate ends.
#[function]
pub(super) fn get_expiration_date(
    ctx: &Ctx,
    /// The certificate's path.
    cert: Value,
    /// The format, as for `strftime`.
    #[default("%Y-%m-%d")]
    date_format: String,
) -> Result<String> {
    let end = Certificate::load(ctx, &cert)?.body.end().to_zoned(jiff::tz::TimeZone::UTC);
    jiff::fmt::strtime::format(date_format, &end).map_err(|problem| error!("{problem}").in_argument("date_format"))
}

/// Reports whether a certificate is `valid`: signed by an authority, in date and not revoked. If not, it gives the `error`.
#[function]
#[returns(Dict)]
pub(super) fn validate(
    ctx: &Ctx,
    /// The certificate's path.
    cert: Value,
    /// The authority's name.
    ca_name: String,
    /// Its revocation list. Without that, its index is read.
    crl_file: Option<Value>,
) -> Result<Dict> {
    let authority = Authority { ca_name, base: Base { cacert_path: None }, ca_filename: None };
    let (certificate, issuer) =
        (Certificate::load(ctx, &cert)?, Certificate::load(ctx, &authority.file(ctx, "crt")?.into())?);
    let list = crl_file.map(|path| RevocationList::load(ctx, &path)).transpose()?;
    let revoked = list.as_ref().map_or_else(|| authority.revoked(ctx), |list| Ok(list.body.revoked().to_vec()))?;
    // Salt's lists have only the last 159 bits of its longer serial numbers.
    let low = |serial| serial_number(serial) & ((num_bigint::BigInt::from(1) << 159) - 1);
    let (key, now) = (key_of(&issuer.body.public_key)?, Timestamp::now());
    let both = [&certificate.body, &issuer.body];
    let faults = [
        (revoked.iter().any(|entry| low(&entry.serial) == low(&certificate.body.serial)), "certificate revoked"),
        (
            name::text(&certificate.body.issuer) != name::text(&issuer.body.subject),
            "unable to get local issuer certificate",
        ),
        (!certificate.is_signed_by(&key), "certificate signature failure"),
        (list.as_ref().is_some_and(|list| !list.is_signed_by(&key)), "CRL signature failure"),
        (
            list.as_ref().and_then(|list| list.body.next_update).is_some_and(|next| from_time(next) < now),
            "CRL has expired",
        ),
        (both.iter().any(|body| now < from_time(body.validity.not_before)), "certificate is not yet valid"),
        (both.iter().any(|body| body.end() < now), "certificate has expired"),
    ];
    Ok(match faults.iter().find(|(holds, _)| *holds) {
        Some((_, fault)) => dict! { "valid" => false, "error" => *fault },
        None => dict! { "valid" => true },
    })
}

/// Fails unless a certificate is in date, and stays so for some time.
#[derive(Params)]
pub(super) struct ValidCertificate {
    /// The certificate's path.
    name: String,
    /// The weeks that it must have left.
    #[default(0)]
    weeks: f64,
    /// The days, on top of those.
    #[default(0)]
    days: f64,
    /// The hours.
    #[default(0)]
    hours: f64,
    /// The minutes.
    #[default(0)]
    minutes: f64,
    /// The seconds.
    #[default(0)]
    seconds: f64,
}

fn duration_text(seconds: i64) -> String {
    let clock = format!("{}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    match seconds / 86_400 {
        0 => clock,
        1 => format!("1 day, {clock}"),
        days => format!("{days} days, {clock}"),
    }
}

impl State<Ctx> for ValidCertificate {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (body, now) = (Certificate::load(ctx, &self.name.into())?.body, Timestamp::now());
        let least =
            ((((self.weeks * 7.0 + self.days) * 24.0 + self.hours) * 60.0 + self.minutes) * 60.0 + self.seconds) as i64;
        let left = body.end().as_second() - now.as_second();
        if now < from_time(body.validity.not_before) {
            bail!("Certificate is not yet valid");
        } else if left < 0 {
            bail!("Certificate is expired");
        } else if left < least {
            bail!("Certificate will expire in {}, which is less than {}", duration_text(left), duration_text(least));
        }
        settled(format!("Certificate is valid for {}", duration_text(left)))
    }
}
