//! Text encodings, by their Python names.

use natron_api::{FromValue, Params};
use natron_data::{Result, Value, bail, error};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Encoding {
    Utf8 {
        mark: bool,
    },
    Utf16 {
        big_endian: bool,
        mark: bool,
    },
    /// ASCII or Latin-1: each character below the limit is the byte of its number.
    Narrow {
        limit: u32,
    },
    Legacy(&'static encoding_rs::Encoding),
}

/// The byte order mark.
pub(crate) const MARK: &str = "\u{feff}";

#[derive(Clone, Params)]
pub(crate) struct Encoded {
    /// The file's encoding, if not UTF-8.
    pub encoding: Option<Encoding>,
    /// What becomes of a character that it lacks: `strict`, `ignore`, `replace`, `xmlcharrefreplace` or
    /// `backslashreplace`.
    #[default("strict")]
    encoding_errors: String,
}

impl Encoded {
    pub fn encode(&self, text: String) -> Result<Vec<u8>> {
        match self.encoding {
            Some(encoding) => encoding.encode(&text, &self.encoding_errors),
            None => Ok(text.into_bytes()),
        }
    }

    /// The text as it will read once it is written.
    pub fn fit(&self, text: String) -> Result<String> {
        match self.encoding {
            Some(encoding @ (Encoding::Narrow { .. } | Encoding::Legacy(_))) => {
                Ok(encoding.decode(&self.encode(text)?).0)
            }
            _ => Ok(text),
        }
    }
}

impl FromValue for Encoding {
    const KIND: &'static str = "encoding";

    fn from_value(value: &Value) -> Result<Self> {
        let name = String::from_value(value)?.to_lowercase().replace('_', "-");
        let legacy = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Legacy);
        Ok(match name.replace('-', "").as_str() {
            "utf8" => Self::Utf8 { mark: false },
            "utf8sig" => Self::Utf8 { mark: true },
            "utf16" => Self::Utf16 { big_endian: false, mark: true },
            "utf16le" => Self::Utf16 { big_endian: false, mark: false },
            "utf16be" => Self::Utf16 { big_endian: true, mark: false },
            "ascii" | "usascii" => Self::Narrow { limit: 0x80 },
            "latin1" | "latin" | "iso88591" => Self::Narrow { limit: 0x100 },
            "cp936" => Self::Legacy(encoding_rs::GBK),
            "cp932" => Self::Legacy(encoding_rs::SHIFT_JIS),
            _ => legacy(&name).ok_or_else(|| error!("Natron does not know the encoding {name}"))?,
        })
    }
}

impl Encoding {
    pub fn writes_mark(self) -> bool {
        matches!(self, Self::Utf8 { mark: true } | Self::Utf16 { mark: true, .. })
    }

    /// The form that `bytes` are in, reading and writing their byte order mark as any other character.
    pub fn unmarked(self, bytes: &[u8]) -> Self {
        match self {
            Self::Utf8 { .. } => Self::Utf8 { mark: false },
            Self::Utf16 { mark: true, .. } => Self::Utf16 { big_endian: bytes.starts_with(b"\xfe\xff"), mark: false },
            other => other,
        }
    }

    /// `errors` says what becomes of a character that the encoding lacks, as in Python's `str.encode`.
    pub fn encode(self, text: &str, errors: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = self.encode_exactly(text) {
            return Ok(bytes);
        }
        let mut fitted = String::new();
        for symbol in text.chars() {
            let number = u32::from(symbol);
            match errors {
                _ if self.encode_exactly(symbol.encode_utf8(&mut [0; 4])).is_some() => fitted.push(symbol),
                "ignore" => {}
                "replace" => fitted.push('?'),
                "xmlcharrefreplace" => fitted += &format!("&#{number};"),
                "backslashreplace" if number < 0x100 => fitted += &format!("\\x{number:02x}"),
                "backslashreplace" if number < 0x10000 => fitted += &format!("\\u{number:04x}"),
                "backslashreplace" => fitted += &format!("\\U{number:08x}"),
                _ => bail!("the text has a character that its encoding lacks"),
            }
        }
        self.encode(&fitted, "strict")
    }

    fn encode_exactly(self, text: &str) -> Option<Vec<u8>> {
        let marked = |mark: bool| if mark { format!("{MARK}{text}") } else { text.to_owned() };
        match self {
            Self::Utf8 { mark } => Some(marked(mark).into_bytes()),
            Self::Utf16 { big_endian, mark } => {
                let order = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(marked(mark).encode_utf16().flat_map(order).collect())
            }
            Self::Narrow { limit } => {
                text.chars().map(|it| u8::try_from(it).ok().filter(|byte| u32::from(*byte) < limit)).collect()
            }
            Self::Legacy(encoding) => {
                let (bytes, _, lossy) = encoding.encode(text);
                (!lossy).then(|| bytes.into_owned())
            }
        }
    }

    /// The text, and whether anything in it had to be replaced.
    pub fn decode(self, bytes: &[u8]) -> (String, bool) {
        let (encoding, mark) = match self {
            Self::Narrow { limit } => {
                let symbol =
                    |byte: &u8| if u32::from(*byte) < limit { char::from(*byte) } else { char::REPLACEMENT_CHARACTER };
                return (bytes.iter().map(symbol).collect(), bytes.iter().any(|byte| u32::from(*byte) >= limit));
            }
            Self::Utf8 { mark } => (encoding_rs::UTF_8, mark),
            Self::Utf16 { big_endian: true, mark } => (encoding_rs::UTF_16BE, mark),
            Self::Utf16 { mark, .. } => (encoding_rs::UTF_16LE, mark),
            Self::Legacy(encoding) => (encoding, false),
        };
        let (encoding, skip) = encoding_rs::Encoding::for_bom(bytes).filter(|_| mark).unwrap_or((encoding, 0));
        let (text, lossy) = encoding.decode_without_bom_handling(&bytes[skip..]);
        (text.into_owned(), lossy)
    }
}
