//! Tells a work that says it is retracted from one that is about retraction.

use crate::words::{plain, sentences};

/// How many lines at each end of a first page may hold a stamp, or the title.
const MARGIN_LINES: usize = 15;

const GONE: [&str; 2] = ["withdrawn", "retracted"];
const WORKS: &str = "paper article manuscript submission preprint work draft note study report \
                     chapter version entry";
/// What may stand between a work and the word that it is gone. "Not" may not.
const BETWEEN: &str = "has have had been is was being be will should now hereby temporarily \
                       officially formally permanently voluntarily since therefore \
                       administratively currently already";
/// What may follow "Withdrawn" where that is all of the news.
const REASONS: &str = "by due because for as since pending after at on until owing upon per \
                       following to";
const ACTS: &str = "withdraw withdraws withdrew withdrawn withdrawing retract retracts retracted \
                    retracting";
const NOTICES: [&str; 11] = [
    "retraction note",
    "retraction notice",
    "retraction statement",
    "notice of retraction",
    "statement of retraction",
    "editorial retraction",
    "retracted article",
    "retracted chapter",
    "withdrawal notice",
    "notice of withdrawal",
    "article withdrawn",
];

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// What a title's label says, with the title that is left without it.
#[derive(Debug, PartialEq, Eq)]
pub enum Label<'a> {
    /// As in "RETRACTED: …" or "Retraction note to: …".
    Plain(&'a str),
    /// As in "Retraction: …", which may also be a title about retraction.
    Doubtful(&'a str),
}

pub fn label(title: &str) -> Option<Label<'_>> {
    let title = title.trim();
    let is_label = |part: &str| {
        let words = plain(part);
        let ends = [" to", " for", " of", " on"].into_iter();
        let words = ends.filter_map(|end| words.strip_suffix(end)).next().unwrap_or(&words);
        match words {
            "retraction" | "withdrawal" => Some(false),
            _ => (GONE.contains(&words) || NOTICES.contains(&words)).then_some(true),
        }
    };
    let shouted = ["RETRACTED ", "WITHDRAWN "].into_iter().find_map(|it| title.strip_prefix(it));
    let opening = title.split_once([':', ']', ')', '"', '“', '‘', '\'', '—', '–']);
    let opening = opening.or_else(|| title.split_once(" - ")).unwrap_or((title, ""));
    // As in "… (Retracted article. See vol. 3)".
    let closing = title.strip_suffix([')', ']']).and_then(|it| it.rsplit_once(['(', '[']));
    let closing = closing.filter(|(_, end)| end.split('.').next().and_then(is_label) == Some(true));
    match is_label(opening.0) {
        Some(true) => Some(Label::Plain(opening.1.trim())),
        Some(false) => Some(Label::Doubtful(opening.1.trim())),
        None => (closing.map(|(rest, _)| rest.trim()))
            .or(shouted.filter(|rest| {
                rest.starts_with(char::is_uppercase) && rest.contains(char::is_lowercase)
            }))
            .map(Label::Plain),
    }
}

/// For a remark on the work itself, as arXiv's comment is.
pub fn comment_says_so(comment: &str) -> bool {
    says_so(comment, true)
}

/// For running text, which may speak of other works.
pub fn abstract_says_so(text: &str) -> bool {
    says_so(text, false)
}

fn says_so(text: &str, is_remark: bool) -> bool {
    let mut is_quoted = false;
    let own_words = text.split_inclusive(['"', '“', '”']).filter(|_| {
        is_quoted = !is_quoted;
        is_quoted
    });
    let parts = own_words.flat_map(|part| sentences(part).into_iter().map(move |at| &part[at]));
    let mut clauses = parts.enumerate().flat_map(|(number, sentence)| {
        let clauses = sentence.split([',', ';', ':', '(', ')', '[', ']']).map(plain);
        clauses.filter(|it| !it.is_empty()).enumerate().map(move |(at, it)| (number, at, it))
    });
    clauses.any(|(sentence, clause, words)| {
        let words: Vec<_> = words.split(' ').collect();
        let setting = match (sentence, clause) {
            _ if is_remark => Setting::Remark,
            (0, 0) => Setting::FirstClause,
            (0, _) => Setting::FirstSentence,
            _ => Setting::Later,
        };
        (0..words.len()).any(|at| tells(&words[..at], words[at], &words[at + 1..], setting))
    })
}

/// Where a clause stands. The later that is, the likelier is "the paper" another one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Setting {
    Remark,
    FirstClause,
    FirstSentence,
    Later,
}

fn tells(before: &[&str], word: &str, after: &[&str], setting: Setting) -> bool {
    let is_remark = setting == Setting::Remark;
    let is_own = |word: &str| is_in("this our my present current", word);
    // From a conference, say, which leaves the work standing.
    let is_elsewhere = |rest: &[&str]| {
        rest.first() == Some(&"from") && !rest.iter().any(|it| is_in("arxiv publication", it))
    };
    let object = after.strip_prefix(&["of"]).filter(|_| is_in("withdrawal retraction", word));
    if let Some([which, work, rest @ ..]) = object.or(is_in(ACTS, word).then_some(after))
        && is_in(WORKS, work)
        && (is_own(which) || is_remark && object.is_none() && *which == "the")
    {
        return !before.contains(&"not") && !is_elsewhere(rest);
    }
    let is_removed = word == "removed" && after.starts_with(&["by", "arxiv"]);
    if !(GONE.contains(&word) || is_removed) || is_elsewhere(after) {
        return false;
    }
    let between = before.iter().rev().take_while(|it| is_in(BETWEEN, it)).count();
    let ends = after.first().is_none_or(|next| is_in(REASONS, next) || *next == "from");
    match before[..before.len() - between] {
        [] => setting <= Setting::FirstClause && ends,
        [.., "this", "version", "of", _, work] => is_in(WORKS, work),
        // As in "a claim in this paper", or "an earlier version of this paper".
        [.., "of" | "in", _, _] => false,
        ["it" | "this"] | [.., "and" | "so" | "thus", "it"] => is_remark && between > 0,
        [.., which, work] if is_own(which) => is_in(WORKS, work) && (ends || between > 0),
        [work] | ["the", work] if setting <= Setting::FirstSentence && (ends || between > 0) => {
            is_in(WORKS, work) && work != "version"
        }
        [.., "the", work] => is_remark && between > 0 && is_in("paper article manuscript", work),
        _ => false,
    }
}

/// The lines of a file where a publisher names the work, or stamps it.
pub fn margins(raw: &str) -> Vec<&str> {
    let (page, is_paged) = raw.split_once('\u{c}').map_or((raw, false), |(page, _)| (page, true));
    let lines = page.lines().map(|line| line.trim_start_matches('#').trim());
    let is_back = |line: &&str| ["references", "bibliography"].contains(&&*line.to_lowercase());
    let mut lines: Vec<_> =
        lines.filter(|it| !it.is_empty()).take_while(|it| !is_back(it)).collect();
    // What is written up the side of a page comes last.
    let foot = if is_paged || lines.len() < 100 { MARGIN_LINES } else { 0 };
    let head = MARGIN_LINES.min(lines.len());
    lines.drain(head..lines.len().saturating_sub(foot).max(head));
    lines
}

/// Whether a file's first page is stamped, or opens with a notice.
pub fn is_stamped(raw: &str) -> bool {
    let lines = margins(raw);
    let is_stamp = |line: &&str| {
        let line = line.trim_matches(['*', '>', ' ']);
        ["RETRACTED", "WITHDRAWN", "RETRACTED ARTICLE"].contains(&line)
            || (line.starts_with("This ") || line.starts_with("THIS ")) && abstract_says_so(line)
    };
    let opens_so = lines.first().is_some_and(|it| matches!(label(it), Some(Label::Plain(_))));
    opens_so || lines.iter().any(is_stamp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_withdrawal_is_known_by_many_wordings() {
        for comment in [
            "This paper has been withdrawn by the author due to a crucial sign error",
            "Withdrawn",
            "12 pages; WITHDRAWN due to a gap in Lemma 2",
            "Paper withdrawn.",
            "[withdrawn] the proof is wrong",
            "arXiv admin note: This version has been removed by arXiv administrators",
            "arXiv admin note: submission has been withdrawn by arXiv administrators",
            "The authors have decided to withdraw this manuscript",
            "There is an error, so I would like to withdraw my paper",
            "We request the withdrawal of this article",
            "The article is temporarily retracted",
            "Due to an error in the data the paper is withdrawn",
            "It has been withdrawn from arXiv",
        ] {
            assert!(comment_says_so(comment), "{comment}");
        }
        for comment in [
            "This paper has not been withdrawn",
            "We will not withdraw this paper",
            "Replaces the withdrawn paper arXiv:2101.00001",
            "The previous version was withdrawn; this one mends the proof",
            "An earlier version of this paper was withdrawn",
            "A comment on the retraction of the paper by Doe",
            "Theorem 3 has been withdrawn",
            "Withdrawn from a conference",
            "Withdrawn papers are listed in the appendix",
            "A data set of 14,000 withdrawn preprints, 9 pages",
        ] {
            assert!(!comment_says_so(comment), "{comment}");
        }
    }

    #[test]
    fn a_paper_about_retraction_raises_no_alarm() {
        for text in [
            "It works. This paper has been withdrawn.",
            "Withdrawn due to an error.",
            "Sadly, the paper is withdrawn.",
            "We retract this article.",
        ] {
            assert!(abstract_says_so(text), "{text}");
        }
        for text in [
            "This paper studies why papers are withdrawn. When the paper is retracted, citing goes on.",
            "Comments such as “This paper has been withdrawn” are classified.",
            "Articles are kept, corrected, retracted, or withdrawn. Authors retract the paper.",
            "We repeat a famous study. The paper has been retracted, and we see why.",
            "In this work retracted papers are counted.",
        ] {
            assert!(!abstract_says_so(text), "{text}");
        }
        for title in [
            "RETRACTED: A cure",
            "RETRACTED ARTICLE: A cure",
            "[Retracted] A cure",
            "Retraction Note to: A cure",
            "WITHDRAWN - A cure",
            "RETRACTED A cure",
            "A cure (Retracted article. See vol. 3, 2010)",
        ] {
            assert_eq!(label(title), Some(Label::Plain("A cure")), "{title}");
        }
        assert_eq!(label("Withdrawal: its symptoms"), Some(Label::Doubtful("its symptoms")));
        for title in [
            "Retracted papers: who cites them",
            "Retraction of a liquid film",
            "RETRACTED PAPERS LIVE ON",
        ] {
            assert_eq!(label(title), None, "{title}");
        }
        assert!(is_stamped("# A cure\n\nIt works.\n\nRETRACTED\u{c}More."));
        assert!(!is_stamped("# Retracted papers\n\nThis paper counts retracted papers."));
    }
}
