//! PEM, as loosely as pillar and the mine carry it: on one line, indented, or with `\n` written out.

use natron_data::digest::{base64, from_base64};

pub(crate) struct Block {
    pub label: String,
    /// Those of a key that is encrypted in the old way.
    headers: Vec<String>,
    body: String,
}

impl Block {
    pub fn der(&self) -> Option<Vec<u8>> {
        from_base64(self.body.as_bytes()).ok()
    }

    pub fn is_encrypted(&self) -> bool {
        self.label.starts_with("ENCRYPTED") || !self.headers.is_empty()
    }

    /// In the usual layout.
    pub fn text(&self) -> String {
        let mut text = format!("-----BEGIN {}-----\n", self.label);
        if !self.headers.is_empty() {
            text += &(self.headers.join("\n") + "\n\n");
        }
        for line in self.body.as_bytes().chunks(64) {
            text.extend([&*String::from_utf8_lossy(line), "\n"]);
        }
        text + &format!("-----END {}-----\n", self.label)
    }
}

pub(crate) fn encode(label: &str, der: &[u8]) -> String {
    Block { label: label.to_owned(), headers: Vec::new(), body: base64(der) }.text()
}

pub(crate) fn blocks(bytes: &[u8]) -> Vec<Block> {
    let text = String::from_utf8_lossy(bytes).replace("\\n", "\n");
    let block = |part: &str| {
        let (label, rest) = part.split_once("-----")?;
        let mut words = rest.split_once(&format!("-----END {label}-----"))?.0.split_whitespace();
        let (mut headers, mut body) = (Vec::new(), String::new());
        while let Some(word) = words.next() {
            match word.ends_with(':') {
                true => headers.push(format!("{word} {}", words.next()?)),
                false => body += word,
            }
        }
        (!body.is_empty() && body.is_ascii()).then(|| Block { label: label.to_owned(), headers, body })
    };
    text.split("-----BEGIN ").skip(1).filter_map(block).collect()
}

#[cfg(test)]
mod tests {
    use super::{blocks, encode};

    #[test]
    fn any_layout_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let der: Vec<u8> = (0..random.usize(1..200)).map(|_| random.u8(..)).collect();
            let usual = encode("X509 CRL", &der);
            let text = usual.replace('\n', ["", " ", "\\n", "\r\n", "\n    "][random.usize(..5)]);
            let found = blocks(text.as_bytes());
            assert_eq!((found[0].der(), found[0].text()), (Some(der), usual));
            assert!(blocks(&text.as_bytes()[..random.usize(..text.trim_end().len() - 3)]).is_empty());
        }
    }
}
