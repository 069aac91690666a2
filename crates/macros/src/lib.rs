//! The two macros that declare a function once. `natron_api` documents them and holds all that they call.

#![forbid(unsafe_code)]

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, FnArg, Ident, ItemFn, ItemStruct, LitStr, Meta, Pat, Result, Type};

#[proc_macro_attribute]
pub fn function(order: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || expand_function(syn::parse(item)?, syn::parse(order)?);
    expand().unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_derive(Params, attributes(default, alias, verbatim, source, secret, manages, expands_home))]
pub fn params(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(expand_params).unwrap_or_else(Error::into_compile_error).into()
}

/// The code that binds one parameter, and the code that describes it.
struct Parameter {
    bind: Tokens,
    describe: Tokens,
}

fn parameter(ident: &Ident, ty: &Type, attributes: &[Attribute]) -> Result<Parameter> {
    let find = |name: &str| find(attributes, name);
    let name = public_name(ident);
    let doc = doc(attributes);
    let default = match find("default").map(Attribute::parse_args::<Expr>).transpose()? {
        Some(value) => quote!(Some(|| ::natron_data::Value::from(#value))),
        None => quote!(None),
    };
    let alias = match find("alias").map(Attribute::parse_args::<LitStr>).transpose()? {
        Some(alias) => quote!(Some(#alias)),
        None => quote!(None),
    };
    let verbatim = find("verbatim").is_some();
    let role = match (find("source"), find("secret")) {
        (Some(source), _) => variant(Some(source), "Source")?,
        (None, Some(_)) => format_ident!("Secret"),
        (None, None) => format_ident!("Plain"),
    };
    let spec = quote!(&::natron_api::Spec {
        name: #name, alias: #alias, doc: #doc, default: #default, verbatim: #verbatim, role: ::natron_api::Role::#role,
    });
    Ok(Parameter {
        bind: quote!(<#ty as ::natron_api::Bind>::bind(binder, #spec)?),
        describe: quote!(<#ty as ::natron_api::Bind>::describe(#spec, params);),
    })
}

fn find<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes.iter().find(|attribute| attribute.path().is_ident(name))
}

/// The word in an attribute's brackets, as `File` is in `#[manages(File)]`.
fn variant(attribute: Option<&Attribute>, otherwise: &str) -> Result<Ident> {
    match attribute {
        Some(attribute) if matches!(attribute.meta, Meta::List(_)) => attribute.parse_args(),
        _ => Ok(format_ident!("{otherwise}")),
    }
}

/// Rust's keywords are written with a trailing underscore, and unused parameters with a leading one.
fn public_name(ident: &Ident) -> String {
    ident.unraw().to_string().trim_matches('_').to_owned()
}

fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect::<Vec<_>>().join("\n")
}

fn expand_function(mut item: ItemFn, order: Option<LitStr>) -> Result<Tokens> {
    let order = order.map_or(quote!(None), |order| quote!(Some(#order)));
    let ident = item.sig.ident.clone();
    let is_pure = find(&item.attrs, "pure").is_some();
    let shape = variant(find(&item.attrs, "returns"), "Text")?;
    item.attrs.retain(|attribute| !attribute.path().is_ident("pure") && !attribute.path().is_ident("returns"));
    let mut context = None;
    let mut parameters = Vec::new();
    for input in &mut item.sig.inputs {
        let FnArg::Typed(typed) = input else { return Err(Error::new_spanned(input, "a function takes no `self`")) };
        match (&context, &*typed.ty, &*typed.pat) {
            (None, Type::Reference(reference), _) => context = Some(reference.elem.clone()),
            (Some(_), ty, Pat::Ident(name)) => parameters.push(parameter(&name.ident, ty, &typed.attrs)?),
            _ => return Err(Error::new_spanned(typed, "expected the context, and then named parameters")),
        }
        typed.attrs.clear();
    }
    let context = context.ok_or_else(|| Error::new_spanned(&ident, "the first parameter is the context"))?;
    let name = public_name(&ident);
    let doc = doc(&item.attrs);
    let visibility = &item.vis;
    let constant = format_ident!("{}", name.to_uppercase());
    let (binds, describes): (Vec<_>, Vec<_>) = parameters.into_iter().map(|p| (p.bind, p.describe)).unzip();
    let values: Vec<_> = (0..binds.len()).map(|index| format_ident!("value{index}")).collect();
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #item

        #visibility const #constant: ::natron_api::Function<#context> = ::natron_api::Function {
            name: #name,
            doc: #doc,
            order: #order,
            is_pure: #is_pure,
            shape: ::natron_api::Shape::#shape,
            describe: |params| { #(#describes)* },
            body: |__context, binder| {
                #(let #values = #binds;)*
                binder.finish()?;
                self::#ident(__context, #(#values),*).map(::natron_data::Value::from)
            },
        };
    })
}

fn expand_params(item: ItemStruct) -> Result<Tokens> {
    let mut binds = Vec::new();
    let mut describes = Vec::new();
    for field in &item.fields {
        let name = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "parameters have names"))?;
        let Parameter { bind, describe } = parameter(name, &field.ty, &field.attrs)?;
        binds.push(quote!(#name: #bind));
        describes.push(describe);
    }
    let ident = &item.ident;
    let doc = doc(&item.attrs);
    let subject = variant(find(&item.attrs, "manages"), "Other")?;
    let expands_home = find(&item.attrs, "expands_home").is_some();
    Ok(quote! {
        impl ::natron_api::Bind for #ident {
            const DOC: &'static str = #doc;
            const SUBJECT: ::natron_api::Subject = ::natron_api::Subject::#subject;
            const EXPANDS_HOME: bool = #expands_home;

            fn bind(binder: &mut ::natron_api::Binder<'_>, _: &::natron_api::Spec) -> ::natron_data::Result<Self> {
                Ok(Self { #(#binds),* })
            }

            fn describe(_: &::natron_api::Spec, params: &mut Vec<::natron_api::Param>) {
                #(#describes)*
            }
        }
    })
}
