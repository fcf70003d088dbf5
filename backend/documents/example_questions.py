"""Questions about a document, by the reading that each needs. Model-written and model-labelled.

A bar ends each question. Their order does not matter.
"""

# They are about the document as a whole, and notes on it will do.
NOTES = """
Summarise this | Summarize the document | Give me a summary | Can you sum it up for me? | tl;dr |
What is this document about? | What are the main points? | Give me an overview of the report |
What are the key takeaways? | Write an abstract of this paper | Outline the whole thing |
What topics does it cover? | What's the gist? | Explain this file in simple terms | Recap the call |
What was discussed in the meeting? | Write the minutes of this recording | Review this essay |
What is the overall tone and argument? | Please summarise the attached contract in five bullets |
What are the main themes of the book? | What do you think of it overall? | Condense it to one page |
Make a quiz from this | What are its strengths and weaknesses? | What happens in the story? |
Summarise the talk | A short summary, please | What does the author conclude? | Summarize my notes |
What is the subject of this article? | Brief me on it in two sentences | Describe the contents |
What does this paper argue? | What's this all about? | Boil it down to a paragraph | Main ideas |
I need a short digest of the report | What are the highlights? | Give me the big picture | Summary |
Write a synopsis | What is the central message? | How is the document structured? | Key findings? |
Tell me about this file | What did they talk about? | Summarise the lecture | What's in this PDF? |

Résume ce texte | Fais-moi un résumé du document | De quoi parle ce fichier ? |
Quels sont les points principaux ? | Donne une vue d'ensemble du rapport | Fais une synthèse |
Quelles sont les idées essentielles à retenir ? | Quel est le thème général du livre ? |

Fasse das zusammen | Gib mir eine Zusammenfassung des Dokuments | Worum geht es in dem Text? |
Was sind die wichtigsten Punkte? | Gib einen Überblick über den Bericht |
Was sind die Kernaussagen? | Wovon handelt der Artikel? |

Resume esto | Hazme un resumen del documento | ¿De qué trata este texto? |
¿Cuáles son los puntos principales? | Dame una visión general del informe | Dime las ideas clave |
Explícame de qué va | ¿Puedes resumir el libro? |

Resuma este texto | Faça um resumo do documento | Do que trata este arquivo? |
Quais são os pontos principais? | Dê uma visão geral do relatório |

Riassumi questo | Fammi un riassunto del documento | Di cosa parla il testo? |
Quali sono i punti principali? | Dammi una panoramica e una sintesi |

Vat dit samen | Geef een samenvatting van het document | Waar gaat deze tekst over? |
Wat zijn de belangrijkste punten? |

Sammanfatta det här | Vad handlar dokumentet om? | Vilka är huvudpunkterna? |

Streść ten tekst | Zrób podsumowanie dokumentu | O czym jest ten plik? | Jakie są główne punkty? |

Bunu özetle | Belgenin özetini çıkar | Bu metin ne hakkında? | Ana noktalar nelerdir? |

Ringkas dokumen ini | Buat rangkuman | Teks ini tentang apa? | Apa poin utamanya? |

Кратко перескажи текст | Сделай резюме документа | О чём этот файл? | Каковы основные мысли? |
Дай краткое содержание | Подведи итоги, выдели главное |
Суммируй этот отчёт | В чём суть? | Підсумуй цей документ |

لخص هذا المستند | أعطني ملخصا للنص | عن ماذا يتحدث هذا الملف؟ | ما هي النقاط الرئيسية؟ |

इसका सारांश दो | यह दस्तावेज़ किस बारे में है? | मुख्य बिंदु क्या हैं? | संक्षेप में बताओ |

总结一下 | 请概括这份文档 | 这篇文章讲了什么？ |
主要内容是什么？ | 写一个摘要 | 有哪些要点？ | 總結這份文件 |

要約して | この文書をまとめてください |
これは何についての資料ですか | 要点を教えて | 全体の概要は？ |

요약해 줘 | 이 문서는 무엇에 관한 내용인가요? | 핵심 내용을 정리해 주세요 | 전체 개요를 알려줘 |

Shrň tento text | O čem je ten dokument? | Udělej shrnutí | Tee tästä yhteenveto | Tiivistä teksti |
Foglald össze a szöveget | Miről szól ez a dokumentum? | Rezumă acest document | Opsummer dette |
Tóm tắt tài liệu này | Nội dung chính là gì? | Κάνε μια περίληψη | סכם את המסמך | על מה המסמך הזה? |
این متن را خلاصه کن | สรุปเอกสารนี้ | এটির সারসংক্ষেপ দাও |

Summarise the Henderson quarterly sales report |
Please write a summary of the attached board minutes | Can you summarize the interview? |
Summarise it | Summarize everything briefly | Sum up the tenancy agreement | Overview please |
What is it about? | What is the book about overall? | What's the video about? |
What is this recording about? | The gist of it, in brief | Recap the whole episode | Key points? |
List the main points | Main takeaways for a busy reader | Outline the argument |
Briefly, what does the whole document say? | What are the overall conclusions? |
Summarise the manual for a beginner | TLDR please | Résume le rapport annuel |
Un résumé en cinq points | De quoi ça parle ? | Fasse den Jahresbericht zusammen |
Kurze Zusammenfassung bitte | Worum geht es hier? | Resume el contrato de arrendamiento |
¿De qué trata el libro? | Resumo, por favor | Fai un riassunto breve | Di cosa tratta? |
Кратко изложи содержание | Сделай краткий пересказ | О чём идёт речь? | 总结全文 | 概括大意 |
这本书的主旨是什么 | 内容を要約してください | あらすじを教えて | 간단히 요약해 주세요 |
전체 줄거리 | تلخيص المستند | Kısa bir özet yaz | Samenvatting graag | Podsumuj to |
Streszczenie proszę | I don't have time to read this, what should I know? |
Executive summary, 100 words max | Walk me through the main arguments |
What is this podcast episode about? | Give me the short version | summarize pls |
Is the reasoning in this thesis convincing? | Turn this into study notes |
Tu peux me faire un bref récapitulatif ? | Quelles sont les grandes lignes de ce contrat ? |
Bitte eine kurze Inhaltsangabe | Fass mir die Besprechung zusammen |
Necesito un resumen breve de la reunión | ¿Cuál es el mensaje central del artículo? |
Me dá um resumo rápido | Sobre o que é este livro? | Изложи вкратце эту статью |
О чём эта книга? | 用三句话概括这本书 | 这个会议主要讨论了什么？ |
この会議の内容を三行でまとめて | どんな話ですか | أريد تلخيصا قصيرا للتقرير |
ما موضوع هذا الكتاب؟ | Raporu kısaca özetler misin? | Bu kitabın konusu ne? |
इस रिपोर्ट का सार बताइए | इस किताब का विषय क्या है? |
"""

# They need every word of it, so each part is answered in turn.
PARTS = """
List every date | Translate it | Translate this document into French | List all the names in it |
Extract all email addresses | Find every mention of money | Proofread the whole text |
Rewrite this in plain English | Make a table of all the deadlines | Fix the spelling and grammar |
Give me a complete list of the people mentioned | Pull out each action item | Find all the typos |
What are all the places that appear in the file? | Convert the entire thing to Markdown |
Can you translate the attached file to Spanish? | Go through it and note every number |
Summarise each chapter | Clean up the transcript | Put the whole recording into German |
Make a timeline of all events | Collect all quotations | Check the document for mistakes |
Give me every figure with its unit | Which people are named anywhere in it? | Extract the URLs |
Correct my grammar throughout | List the dates | Show all the amounts | I need an English version |

Traduis-le en anglais | Traduire ce document | Liste toutes les dates | Relève chaque montant |
Extrais tous les noms cités | Corrige les fautes du texte | Réécris tout le texte plus simplement |
Donne-moi toutes les adresses |

Übersetze das ins Englische | Bitte das ganze Dokument übersetzen | Liste alle Daten auf |
Nenne sämtliche Namen im Text | Finde jeden Betrag | Korrigiere die Rechtschreibfehler |

Tradúcelo al inglés | Traduce este documento | Enumera todas las fechas | Busca cada cifra |
Extrae todos los nombres | Corrige la ortografía del texto | Reescribe todo el texto |

Traduza para o inglês | Liste todas as datas | Extraia todos os nomes | Corrija os erros do texto |

Traducilo in inglese | Elenca tutte le date | Estrai tutti i nomi | Trova ogni importo |
Correggi gli errori del testo |

Vertaal dit naar het Engels | Noem alle datums |
Maak een lijst van alle namen | Verbeter de fouten |

Översätt till engelska | Lista alla datum | Rätta stavfelen i texten |

Przetłumacz to na angielski | Wypisz wszystkie daty |
Wymień każde nazwisko | Popraw błędy w tekście |

Bunu İngilizceye çevir | Tüm tarihleri listele | Bütün isimleri çıkar | Yazım hatalarını düzelt |

Terjemahkan ke bahasa Inggris | Daftar semua tanggal | Sebutkan setiap nama | Perbaiki ejaan teks |

Переведи на английский | Перечисли все даты | Выпиши все имена из текста | Найди каждую сумму |
Исправь ошибки в документе | Переклади цей текст | Випиши всі дати |

ترجم هذا إلى الإنجليزية | اذكر جميع التواريخ | استخرج كل الأسماء | صحح الأخطاء في النص |

इसका अंग्रेज़ी में अनुवाद करो | सभी तारीखों की सूची बनाओ | सारे नाम निकालो | गलतियाँ सुधारो |

翻译成英文 | 请翻译全文 | 列出所有日期 |
提取全部人名 | 找出每一个金额 | 校对并改正错别字 | 翻譯這份文件 |

英語に翻訳して | 全文を日本語に訳してください |
すべての日付を列挙して | 人名を全部抜き出して | 誤字を校正して |

영어로 번역해 줘 | 모든 날짜를 나열해 주세요 | 이름을 전부 추출해 줘 | 맞춤법을 교정해 줘 |

Přelož to do angličtiny | Vypiš všechna data | Käännä tämä englanniksi | Listaa kaikki nimet |
Fordítsd le angolra | Sorold fel az összes dátumot | Tradu în engleză | Oversæt til engelsk |
Dịch sang tiếng Anh | Liệt kê tất cả các ngày | Μετάφρασε στα αγγλικά | Γράψε όλες τις ημερομηνίες |
תרגם לאנגלית | רשום את כל התאריכים | به انگلیسی ترجمه کن | แปลเป็นภาษาอังกฤษ | ইংরেজিতে অনুবাদ করো |

Translate the tenancy agreement | Translate this | Translation into Italian, please |
Please translate everything to Japanese | List every date in the insurance policy |
List all the people | List each amount and what it is for | Extract every name |
Extract all the figures | Find all references to other laws |
Find every place where a price is given | Every deadline in the contract, please |
Name all the characters | Proofread it | Proofread my essay |
Rewrite the whole thing more formally | List all action items from the meeting |
Traduction en anglais | Liste tous les noms | Übersetzung auf Deutsch | Liste alle Namen auf |
Traducción al español | Lista todos los lugares | Lista de todas las cantidades |
Traduzione in italiano | Перевод на русский | Список всех дат | 翻译一下 | 列出全部地点 |
翻訳してください | すべての名前をリストにして | 전체를 번역해 주세요 | ترجمة النص كاملا |
Translate the lease into Polish | List every company that is mentioned |
I want all the phone numbers from this file | Which dates come up? | Spot any spelling errors |
Rewrite it for a ten-year-old | Enumerate the tenant's obligations |
Build a glossary of all technical terms | Traduis ce rapport en espagnol |
Dresse la liste de tous les lieux | Ins Französische übersetzen, bitte |
Schreib alle Telefonnummern heraus | Pásalo al alemán | Saca todos los importes del contrato |
Traduz este contrato para francês | Quero todos os valores citados |
Переведи договор на французский | Составь список всех организаций | 把合同译成日语 |
把所有电话号码列出来 | この契約書をフランス語にして | 電話番号をすべて書き出して |
ترجم العقد إلى الفرنسية | اكتب كل أرقام الهواتف | Sözleşmeyi Almancaya çevirir misin? |
Bütün telefon numaralarını yaz | इसे हिंदी में अनुवाद कीजिए | सभी फ़ोन नंबर लिखो |
"""

# A few passages answer them, or they are not about the document at all.
SEARCH = """
When is the rent due? | Who signed it? | What is the notice period? | How do I reset the password? |
What does the document say about insurance? | Summarise the clause on late payment | Thanks! |
Is smoking allowed in all rooms? | Do I have to pay every month? | What is the main entrance code? |
What does section 4 say? | And the second one? | Why? | Hello | What is this? | Tell me more | Yes |
Translate the word "lien" | Make your answer shorter | Translate your last answer | Can you check? |
What is the date of the hearing? | Where is the price list? | Find the phone number of the office |
Does the text mention a warranty? | Explain what force majeure means here | What did Anna say? |
Give me the address of the supplier | How much was the total in March? | Who wrote this report? |
What are the side effects? | What happens if I cancel early? | Is it covered for the whole year? |
Which page is the budget on? | Can you tell me the name of the author? | battery life | Question |
Are all employees eligible? | What is chapter 3 about? | List the ingredients of the sauce |
What are the opening hours? | What was decided about the roof in the meeting? | Are you sure? |
When was this file last revised? | Who is this document addressed to? | Give me the account number |
When was this document published? | Summarise what it says about parking | What about the third? |
What does it say about patents? | Give me the IBAN | Can I sell copies of the program? | OK, great |
What is the key finding on sleep? | Tell me about the pension scheme | Is there a list of fees? |
Write an email to the landlord about the leak | Show me the paragraph about refunds | And this? |

Quand faut-il payer le loyer ? | Qui a signé ce document ? | Que dit le texte sur l'assurance ? |
Quelle est la date de livraison ? | Résume l'article 5 sur les retards | Merci | Et le deuxième ? |
Quels sont les frais de dossier ? | Faut-il payer tous les mois ? | Donne-moi l'adresse du vendeur |
Comment changer le filtre ? | Combien coûte la réparation ? |

Wann ist die Miete fällig? | Wer hat das Dokument unterschrieben? | Danke | Und der zweite? |
Was steht im Text über Haustiere? | Wie hoch ist die Kaution? | Gilt das für alle Mitarbeiter? |
Was sind die Nebenwirkungen? | Gib mir die Adresse des Käufers | Worum geht es in Absatz 3? |
Darf ich einen Hund halten? |

¿Cuándo se paga el alquiler? | ¿Quién firmó este documento? | ¿Qué dice el texto sobre el seguro? |
¿Cuál es la fecha de entrega? | Gracias | ¿Cuáles son los requisitos de edad? | ¿Y el segundo? |
¿Hay que pagar todos los meses? | Dame el nombre del vendedor | ¿Cómo cambio el filtro? |

Quando vence o aluguel? | Quem assinou este documento? |
O que diz o texto sobre multas? | Obrigado |
Qual é a data de entrega? | Quais são os horários? | Vale para todos os alunos? |

Quando scade l'affitto? | Chi ha firmato questo documento? | Cosa dice il testo sulla garanzia? |
Qual è la data di consegna? | Grazie | Quali sono gli orari? | Vale per tutti i clienti? |

Wanneer moet ik de huur betalen? | Wie heeft het document getekend? | Wat zijn de kosten? |
Wat zegt de tekst over huisdieren? | Geldt dit voor alle leden? | Bedankt |

När ska hyran betalas? | Vad står det i dokumentet om husdjur? | Vilka är öppettiderna? | Tack |

Kiedy płaci się czynsz? | Kto podpisał ten dokument? | Co tekst mówi o gwarancji? | Dziękuję |
Jakie są opłaty? | Jaka jest data dostawy? |

Kira ne zaman ödenir? | Bu belgeyi kim imzaladı? | Metin sigorta hakkında ne diyor? | Teşekkürler |
Teslim tarihi nedir? | Yan etkiler nelerdir? |

Kapan sewa dibayar? | Siapa yang menandatangani dokumen ini? | Apa kata teks tentang denda? |
Berapa harganya? | Terima kasih |

Когда платить за аренду? | Кто подписал этот документ? | Что в тексте сказано о страховке? |
Какова дата поставки? | Спасибо | Это касается всех сотрудников? | Найди телефон офиса |
Сколько стоит ремонт? | Как сменить пароль? | Хто підписав цей документ? |

متى يدفع الإيجار؟ | من وقع هذا المستند؟ | ماذا يقول النص عن التأمين؟ | ما هو تاريخ التسليم؟ |
ما هي الرسوم؟ | شكرا |

किराया कब देना है? | इस दस्तावेज़ पर किसने हस्ताक्षर किए? | बीमा के बारे में क्या लिखा है? |
डिलीवरी की तारीख क्या है? | शुल्क क्या हैं? | धन्यवाद |

什么时候交房租？ | 这份文档是谁签的？ | 文章里关于保险说了什么？ | 交货日期是哪天？ | 谢谢 |
所有员工都适用吗？ | 押金是多少？ | 有哪些副作用？ | 请问怎么重置密码？ | 第三条是什么意思？ |

家賃はいつ払いますか | この文書に署名したのは誰ですか |
保険について何と書いてありますか | ありがとう |
納品の日付は？ | 敷金の金額を教えてください | パスワードの変更方法を教えて |

월세는 언제 내나요? | 이 문서에 누가 서명했나요? | 보험에 관한 내용이 있나요? | 고마워 |
배송 날짜를 알려줘 | 보증금이 얼마인지 알려 주세요 |

Kdy končí smlouva? | Kdo podepsal tento dokument? |
Paljonko vuokra on? | Kuka tämän allekirjoitti? |
Mennyi a kaució? | Ki írta alá ezt a dokumentumot? |
Cine a semnat acest document? | Hvad koster det? |
Tiền thuê là bao nhiêu? | Ai đã ký tài liệu này? |
Πότε λήγει η σύμβαση; | Ποια είναι η ημερομηνία; |
מי חתם על המסמך הזה? | מה תאריך המסירה? |
این متن را چه کسی نوشته؟ | ใครลงนามในเอกสารนี้ | ভাড়া কত? |

What's the tyre pressure? | What's the deadline for the grant? |
What's the penalty for being late? | What is the interest rate? |
What is the main cause of the fault? | What are the dimensions? | What are the rules for guests? |
What did the doctor recommend? | What did they decide about the budget? |
What does error E4 mean? | What should I do if the light blinks? |
What time does the event start? | What is the name of the ship? | What was the score? |
What colour is the cable? | How do I install it? | How does the refund work? |
How many people attended? | How often should it be cleaned? | Why did the project fail? |
Why was he arrested? | Who is responsible for the garden? | Who gave the second talk? |
Where can I park? | Which model has the bigger battery? | Which law applies? |
Is there a late fee? | Is the deposit refundable? | Are children allowed? |
Do all plans include support? | Does it work offline? | Can I use it outdoors? |
Could you find the invoice number? | Please tell me the delivery address |
I need the serial number | I want to know when it expires | Give me the dose for children |
Tell me who the witness was | Explain the second step | Define net revenue |
Quote the sentence about overtime | Look up the boiling point | Show me an example |
Any mention of asbestos? | Is anything said about taxes in this document? |
According to the report, who won? | In the paper, what sample size was used? |
Thank you, that helps | No, the other one | Go on | Shorter please |
Quel est le taux d'intérêt ? | Pourquoi le projet a-t-il échoué ? |
Est-ce que je peux résilier ? | Was bedeutet Fehler E4? | Wo kann ich parken? |
Warum wurde das Projekt beendet? | ¿Qué significa el error E4? | ¿Por qué falló el proyecto? |
¿Dónde puedo aparcar? | O que significa o erro E4? | Come si installa? | Chi paga le spese? |
Что означает ошибка E4? | Почему проект закрыли? | Какие условия возврата? | 为什么项目失败了？ |
利率是多少 | エラーE4の意味は何ですか | 이자율은 얼마인가요? | Hoe installeer ik het? |
Ile wynosi kaucja? | How many days of leave do I get? | Who pays for repairs to the boiler? |
What's the torque for the rear axle? | Does it mention Brexit? |
What did Maria promise to do by Friday? | What is the effective date? | Summarise section 7.2 |
Is all my data encrypted? | What does 'indemnify' mean? | Where does the story take place? |
Give me the wifi password | What's the main risk of the surgery? | Can I bring a guest? |
what was the revenue in 2021 | Say that again in French | Which browsers are supported? |
Quelle est la durée du préavis ? | Qui est responsable des travaux ? |
Le document parle-t-il de la TVA ? | Où se trouve le siège social ? | Wer zahlt die Nebenkosten? |
Bis wann muss ich kündigen? | Was kostet die Verlängerung? | Steht da etwas zum Urlaub? |
¿Quién paga la comunidad? | ¿Cuántos días de vacaciones tengo? | ¿Se puede fumar en el piso? |
¿Cuál es el plazo de devolución? | Quem paga o condomínio? | Posso cancelar antes do prazo? |
Qual é o valor da multa? | Onde fica a sede? | Кто платит за свет? |
Можно ли расторгнуть договор досрочно? | Какой размер штрафа? | Где находится склад? |
违约金是多少？ | 谁负责维修？ | 可以提前解约吗？ | 公司地址在哪里？ | 違約金はいくらですか |
修理は誰の負担ですか | ペットは飼えますか | 本社はどこにありますか | كم قيمة الغرامة؟ |
من يدفع الصيانة؟ | هل يسمح بالحيوانات؟ | أين يقع المكتب؟ | Depozito ne kadar? | Tamiri kim öder? |
Evcil hayvan serbest mi? | Ofis nerede? | जुर्माना कितना है? | मरम्मत कौन करेगा? |
क्या पालतू जानवर रख सकते हैं? | दफ़्तर कहाँ है? |

Must the tenant paint the walls? | When does the tenancy agreement end? | May I have a lodger? |
Can the landlord evict a tenant? | Does the lease have a break clause? |
Who witnessed the contract? |
May we have a barbecue? | When were quarterly sales highest? | Who chaired the board meeting? |
Does the insurance policy have an excess? | Which company bought the factory? |
When was the interview held? | Where in the manual is the wiring diagram? |
Who is the guest in this podcast episode? | Does the essay cite Darwin? |
How old is the hero in the book? |
What happened in 1969? | What happened on the third night? | What happens after the trial period? |
What happened to the captain? | What was said about the launch? |
"""
